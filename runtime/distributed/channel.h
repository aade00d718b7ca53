#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "devices/communicator.h"
#include "runtime/distributed/handover.h"
#include "runtime/distributed/worker.h"

namespace frit::distributed {

/// One end of the messages from one rank to another, with a thread that does its waiting. So ranks may send
/// and receive in any order. Each tensor follows a label, which lets the receiver check it. Thread-safe, and
/// never destroyed.
class Channel {
 public:
  /// `name` begins its errors.
  Channel(devices::Communicator& communicator, devices::Route route, bool sends, std::string name)
      : communicator_(communicator), route_(route), sends_(sends), name_(std::move(name)) {}

  /// Queues a message on the current stream. The tensor is fresh and contiguous.
  void queue(const Tensor& tensor, Timeout timeout);

 private:
  using Text = std::array<char, 256>;

  struct Label {
    Text type;
    Text failure;  ///< Empty, unless no tensor follows.
    std::size_t bytes;
  };

  // These run on the thread. Each returns why this message has failed, or throws if the later ones would too.
  std::optional<std::string> send(Handover& handover, const std::string& type, Deadline deadline);
  std::optional<std::string> receive(Handover& handover, const std::string& type, Deadline deadline);
  void carry(Handover& handover, const std::string& type, Timeout timeout);

  devices::Communicator& communicator_;
  const devices::Route route_;
  const bool sends_;
  const std::string name_;
  Worker& worker_ = Worker::start("frit-channel");
  std::optional<std::string> failure_;
  // These are members, since a call that was given up may still use them.
  Label label_{};
  std::vector<std::byte> staged_;
};

}  // namespace frit::distributed
