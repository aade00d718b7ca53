#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/server.h"
#include "support/inline_vector.h"

namespace frit::distributed {

/// In a fault log, the number of the stream that `sync_collective` reports on. No real stream has it.
inline constexpr int all_collectives = 0;

/// A completion's uses, two at most, on loan from their server to another thread. Destroying it gives them
/// back.
class Handover {
 public:
  /// From inside the completion. Gives the storages memory, and marks the rail's work that comes first.
  Handover(detail::FusionServer& server, const streams::Batch& batch);
  ~Handover();
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;

  devices::Backend& backend() const { return server_.backend(); }

  /// Blocks until the device has left the memory alone. Returns why it cannot be used, if it cannot.
  const std::optional<std::string>& wait();

  /// The whole storage of each use.
  std::span<const std::span<std::byte>> memory() const { return memory_; }

  /// The storages that were to be written will carry this error, unless they have one.
  void fail(const std::string& message) { outcome_.error = prefix_for(range_.get()) + message; }
  void report_as_collective() { outcome_.is_collective = true; }
  /// For memory that a library may never stop using.
  void never_free() { outcome_.keeps_memory = true; }
  /// For one that is destroyed right before another of its server.
  void leave_waking_to_the_next() { wakes_ = false; }

 private:
  struct Outcome {
    std::optional<std::string> error;
    bool is_collective = false;
    bool lacks_memory = false;  ///< Whether that is what stood in this device's way.
    bool keeps_memory = false;
  };

  void prepare(std::span<const streams::Use> uses, devices::Rail rail);
  static void apply(const Outcome& outcome, detail::FusionServer& server, std::span<const streams::Use> uses,
                    int stream);

  detail::FusionServer& server_;
  int stream_;
  std::shared_ptr<const Range> range_;
  streams::Ticket loan_ = 0;
  InlineVector<std::span<std::byte>, 2> memory_;
  std::unique_ptr<devices::Milestone> milestone_;
  std::optional<std::string> obstacle_;
  Outcome outcome_;
  bool wakes_ = true;
};

}  // namespace frit::distributed
