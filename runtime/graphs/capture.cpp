#include "runtime/graphs/capture.h"

#include "support/error.h"
#include "support/log.h"

namespace frit::detail {

Capture::Capture(std::shared_ptr<GraphState> graph, const GraphPoolHandle& pool, Stream stream)
    : Taping(graph->device, stream), graph_(std::move(graph)), pool_(pool) {
  std::shared_ptr<runtime::ScratchPool> scratch = pool.identity_->memory();
  const std::scoped_lock lock(graph_->mutex);
  if (graph_->is_being_captured) fail("capture: the graph is being captured already");
  if (graph_->recording) fail("capture: the graph holds ops already; reset it first");
  start();
  graph_->is_being_captured = true;
  graph_->pool = pool;
  graph_->scratch.swap(scratch);
}

void Capture::abandon() {
  stop();
  windows.clear();
  if (const std::shared_ptr<GraphState> graph = std::move(graph_)) {
    const std::scoped_lock lock(graph->mutex);
    graph->is_being_captured = false;
  }
}

void Capture::end() {
  if (!is_running()) return;
  stop();
  try {
    check_for_omissions();
    const auto recording = std::make_shared<runtime::Recording>(
        server(), streams::Tape{std::move(windows)}, std::move(draws()), pool_.identity_->memory());
    try {
      recording->build(Stream::current());
    } catch (const Error& error) {
      if (runtime::CapturePolicy::current().config.strict) throw;
      log_message(LogLevel::info, "leaving a graph to be built when it is replayed: {}", error.what());
    }
    const std::scoped_lock lock(graph_->mutex);
    graph_->recording = recording;
  } catch (...) {
    abandon();
    throw;
  }
  abandon();
}

void Capture::recover(const GraphPoolHandle& pool, Stream stream) {
  streams::Queue& queue = FusionServer::of(pool.device()).queues().queue_of(stream);
  std::unique_lock lock(queue.mutex);
  auto* capture = dynamic_cast<Capture*>(of(queue));
  if (capture == nullptr || capture->pool_ != pool) return;
  if (capture->thread_ != std::this_thread::get_id()) {
    fail("recover_failed_capture: another thread is capturing the stream '{}'", stream.name());
  }
  lock.unlock();
  capture->abandon();
}

}  // namespace frit::detail
