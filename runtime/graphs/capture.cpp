#include "runtime/graphs/capture.h"

#include "support/error.h"
#include "support/log.h"

namespace frit::detail {
namespace {

/// How much work the stream has started on each device, once all of it has been.
std::vector<std::int64_t> flush_and_count(StreamState& stream) {
  std::vector<std::int64_t> counts;
  for (streams::Queue* queue : stream.queues) {
    counts.push_back(0);
    if (queue == nullptr) continue;
    queue->owner.flush(*queue, Interruption::barred);
    const std::scoped_lock lock(queue->mutex);
    counts.back() = queue->started_work;
  }
  return counts;
}

}  // namespace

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
  started_elsewhere_ = flush_and_count(queue_.stream);
}

void Capture::stop() {
  stream_guard_.reset();
  server_.queues().stop_taping(queue_);
  draws_.finish(*this);
}

std::optional<std::string> Capture::find_omission() const {
  const std::vector<std::int64_t> started = flush_and_count(queue_.stream);
  for (std::size_t device = 0; device < started.size(); ++device) {
    const streams::Queue* queue = queue_.stream.queues[device];
    if (queue == &queue_ || started[device] == started_elsewhere_[device]) continue;
    return fmt::format("it had ops on {}, and a graph holds only those on {}",
                       to_string(queue->owner.device()), to_string(server_.device()));
  }
  for (const streams::TapedWindow& taped : windows) {
    const streams::Batch& batch = *taped.batch;
    for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
      const Storage& storage = *batch.storages[slot];
      const bool was_written = storage.written_during >= number;
      if (!was_written && (storage.read_during < number || batch.is_written[slot] == 0)) continue;
      return fmt::format(
          "another stream {} a tensor of {} bytes that the graph {}; to capture that too, make "
          "this stream current there with a StreamGuard",
          was_written ? "wrote" : "read", storage.bytes, was_written ? "uses" : "writes");
    }
  }
  return std::nullopt;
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
    if (const std::optional<std::string> omission = find_omission()) {
      const std::string message = fmt::format(
          "the capture of the stream '{}' leaves work out, which has run once and "
          "will not be replayed: {}",
          queue_.stream.identity()->name, *omission);
      if (runtime::CapturePolicy::current().config.strict) throw CallError(message);
      log_message(LogLevel::warning, "{}", message);
    }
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

void note_draw(Generator& generator, const Tensor& bits, bool advances) {
  streams::Queue& queue = FusionServer::of(bits.device()).queues().queue_of(Stream::current());
  const std::scoped_lock lock(queue.mutex);
  if (queue.tape != nullptr) static_cast<Capture*>(queue.tape)->draws_.add(generator, bits, advances);
}

}  // namespace frit::detail
