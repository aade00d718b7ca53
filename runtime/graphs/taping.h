#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/graphs/draws.h"
#include "runtime/server.h"

namespace frit::runtime {

/// Sends one stream's windows on one device to a tape, and keeps that stream current. It belongs to one
/// thread, though any may register ops on its stream.
class Taping : public streams::Tape {
 public:
  Taping(Device device, Stream stream);
  virtual ~Taping() { stop(); }
  Taping(const Taping&) = delete;
  Taping& operator=(const Taping&) = delete;

  /// The queue's, or null. The caller holds its mutex.
  static Taping* of(streams::Queue& queue) { return static_cast<Taping*>(queue.tape); }

  void start();
  bool is_running() const { return stream_guard_.has_value(); }
  /// Does nothing unless it is running.
  void stop();

  /// After `stop`: warns if work in its scope has run and was not taped, or under a strict policy throws.
  void check_for_omissions() const;

  detail::FusionServer& server() const { return server_; }
  /// The queue's mutex guards them while it runs.
  Draws& draws() { return draws_; }

 private:
  std::optional<std::string> find_omission() const;

  detail::FusionServer& server_;
  streams::Queue& queue_;
  std::optional<StreamGuard> stream_guard_;
  std::vector<std::int64_t> started_elsewhere_;  ///< For each of the stream's queues, at the beginning.
  Draws draws_;
};

}  // namespace frit::runtime
