#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include <frit/graphs.h>

#include "runtime/graphs/recording.h"
#include "runtime/graphs/taping.h"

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

/// An explicit capture that has begun.
class Capture final : public runtime::Taping {
 public:
  Capture(std::shared_ptr<GraphState> graph, const GraphPoolHandle& pool, Stream stream);
  ~Capture() override { abandon(); }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  // Each does nothing after either.
  void end();
  void abandon();

  /// Abandons the stream's capture, if it has one into that pool.
  static void recover(const GraphPoolHandle& pool, Stream stream);

 private:
  std::shared_ptr<GraphState> graph_;
  GraphPoolHandle pool_;
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace frit::detail
