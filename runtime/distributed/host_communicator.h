#pragma once

#include <memory>
#include <vector>

#include "devices/communicator.h"

namespace frit::distributed {

/// A communicator that works on host memory. Other memory is staged, and the all-reduces of a call are
/// packed.
class HostCommunicator : public devices::Communicator {
 public:
  void run(const devices::Call& call, Deadline deadline) final;

 private:
  /// The call as one collective, with the buffers of each local rank.
  virtual void run_on_host(const devices::Call& call, std::span<const devices::Buffers> ranks,
                           Deadline deadline) = 0;

  std::vector<std::vector<std::byte>> stages_;  ///< For each local rank.
};

/// For a group whose ranks are all in this process. Sums are in order of rank.
std::unique_ptr<devices::Communicator> connect_in_memory();

}  // namespace frit::distributed
