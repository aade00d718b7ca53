#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include <frit/stream.h>

#include "streams/batch.h"

namespace frit::streams {

struct Queue;

inline constexpr int max_devices = 64;

}  // namespace frit::streams

namespace frit::detail {

/// What a `Stream` refers to. It is never freed: when a thread exits, the next new thread takes its stream
/// over.
struct StreamState {
  static StreamState& of(Stream stream) { return *stream.state_; }
  Stream stream() { return Stream(this); }

  std::shared_ptr<const streams::StreamIdentity> identity() const;
  /// Quicker than to ask, for a caller that has one.
  bool has_identity(const streams::StreamIdentity* identity) const { return identity == current_identity_; }
  void rename(std::string name);

  /// Its queue on each device that it has used, by `DeviceQueues::number`.
  std::array<std::atomic<streams::Queue*>, streams::max_devices> queues{};

  /// Whether its windows should reach from one iteration mark to the next.
  bool has_whole_iterations() const { return has_marked_iteration && keeps_iterations_whole; }
  std::atomic<bool> has_marked_iteration = false;
  static inline std::atomic<bool> keeps_iterations_whole = false;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const streams::StreamIdentity> identity_;
  std::atomic<const streams::StreamIdentity*> current_identity_ = nullptr;
};

}  // namespace frit::detail
