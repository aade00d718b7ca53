#include "runtime/graphs/capture.h"

#include "support/error.h"
#include "support/log.h"

namespace frit::detail {

Capture::Capture(std::shared_ptr<GraphState> graph, const GraphPoolHandle& pool, Stream stream)
    : server_(FusionServer::of(graph->device)),
      queue_(server_.queues().queue_of(stream)),
      graph_(std::move(graph)),
      pool_(pool) {
  server_.dispatcher().require_may_wait();
  std::shared_ptr<runtime::ScratchPool> scratch = pool.identity_->memory();
  {
    const std::scoped_lock lock(graph_->mutex);
    if (graph_->is_being_captured) fail("capture: the graph is being captured already");
    if (graph_->recording) fail("capture: the graph holds ops already; reset it first");
    server_.queues().start_taping(queue_, *this);
    graph_->is_being_captured = true;
    graph_->pool = pool;
    graph_->scratch.swap(scratch);
  }
  stream_guard_.emplace(stream);
}

void Capture::stop() {
  stream_guard_.reset();
  server_.queues().stop_taping(queue_);
  draws_.finish(*this);
}

void Capture::abandon() {
  if (stream_guard_) stop();
  windows.clear();
  if (const std::shared_ptr<GraphState> graph = std::move(graph_)) {
    const std::scoped_lock lock(graph->mutex);
    graph->is_being_captured = false;
  }
}

void Capture::end() {
  if (!stream_guard_) return;
  stop();
  try {
    const auto recording = std::make_shared<runtime::Recording>(server_, streams::Tape{std::move(windows)},
                                                                std::move(draws_), pool_.identity_->memory());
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
  auto* capture = static_cast<Capture*>(queue.tape);
  if (capture == nullptr || capture->pool_ != pool) return;
  if (capture->thread_ != std::this_thread::get_id()) {
    fail("recover_failed_capture: another thread is capturing the stream '{}'", stream.name());
  }
  lock.unlock();
  capture->abandon();
}

void Capture::note_draw(Generator& generator, const Tensor& bits, bool advances) {
  streams::Queue& queue = Storage::of(bits.handle())->pool->server().queues().queue_of(Stream::current());
  const std::scoped_lock lock(queue.mutex);
  if (queue.tape != nullptr) static_cast<Capture*>(queue.tape)->draws_.add(generator, bits, advances);
}

}  // namespace frit::detail
