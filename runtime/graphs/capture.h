#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include <frit/graphs.h>

#include "runtime/graphs/recording.h"

namespace frit::detail {

/// What a `CapturedGraph` refers to.
struct GraphState {
  Device device;
  bool keeps_graph;

  std::mutex mutex;  ///< Guards the rest.
  bool is_being_captured = false;
  std::optional<GraphPoolHandle> pool;
  std::shared_ptr<runtime::ScratchPool> scratch;
  std::shared_ptr<runtime::Recording> recording;
};

/// An explicit capture that has begun. It belongs to one thread, though any may register ops on its stream.
class Capture : streams::Tape {
 public:
  Capture(std::shared_ptr<GraphState> graph, const GraphPoolHandle& pool, Stream stream);
  ~Capture() { abandon(); }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  // Each does nothing after either.
  void end();
  void abandon();

  /// Abandons the stream's capture, if it has one into that pool.
  static void recover(const GraphPoolHandle& pool, Stream stream);

  friend void note_draw(Generator& generator, const Tensor& bits, bool advances);

 private:
  void stop();
  std::optional<std::string> find_omission() const;

  FusionServer& server_;
  streams::Queue& queue_;
  std::shared_ptr<GraphState> graph_;
  GraphPoolHandle pool_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::optional<StreamGuard> stream_guard_;      ///< Empty once the capture is over.
  std::vector<std::int64_t> started_elsewhere_;  ///< For each of the stream's queues, at the beginning.
  runtime::Draws draws_;                         ///< The queue's mutex guards it.
};

}  // namespace frit::detail
