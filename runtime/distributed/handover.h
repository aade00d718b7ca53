#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/server.h"

namespace frit::distributed {

/// In a fault log, the number of the stream that `sync_collective` reports on. No real stream has it.
inline constexpr int all_collectives = 0;

/// A completion's uses, on loan from their server to another thread. Destroying it gives them back.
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
  const std::vector<std::span<std::byte>>& memory() const { return memory_; }

  /// The storages that were to be written will carry this error, unless they have one.
  void fail(std::string message) { outcome_.error = std::move(message); }
  void report_as_collective() { outcome_.is_collective = true; }
  /// For memory that a library may never stop using.
  void never_free() { outcome_.keeps_memory = true; }

 private:
  struct Outcome {
    std::optional<std::string> error;
    bool is_collective = false;
    bool keeps_memory = false;
  };

  void prepare(devices::Rail rail);
  static void apply(const Outcome& outcome, detail::FusionServer& server, std::span<const streams::Use> uses,
                    int stream);

  detail::FusionServer& server_;
  std::vector<streams::Use> uses_;
  int stream_;
  streams::Ticket loan_ = 0;
  std::vector<std::span<std::byte>> memory_;
  std::unique_ptr<devices::Milestone> milestone_;
  std::optional<std::string> obstacle_;
  Outcome outcome_;
};

}  // namespace frit::distributed
