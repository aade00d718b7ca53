#include "runtime/graphs/taping.h"

#include "support/error.h"
#include "support/log.h"

namespace frit::runtime {
namespace {

/// How much work the stream has started on each device, once all of it has been.
std::vector<std::int64_t> flush_and_count(detail::StreamState& stream) {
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

Taping::Taping(Device device, Stream stream)
    : server_(detail::FusionServer::of(device)), queue_(server_.queues().queue_of(stream)) {
  server_.dispatcher().require_may_wait();
}

void Taping::start() {
  server_.queues().start_taping(queue_, *this);
  stream_guard_.emplace(queue_.stream.stream());
  started_elsewhere_ = flush_and_count(queue_.stream);
}

void Taping::stop() {
  if (!is_running()) return;
  stream_guard_.reset();
  server_.queues().stop_taping(queue_);
  draws_.finish(*this);
}

std::optional<std::string> Taping::find_omission() const {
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
      const streams::Storage& storage = *batch.storages[slot];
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

void Taping::check_for_omissions() const {
  const std::optional<std::string> omission = find_omission();
  if (!omission) return;
  const std::string message = fmt::format(
      "the capture of the stream '{}' leaves work out, which has run once and will not be replayed: {}",
      queue_.stream.identity()->name, *omission);
  if (CapturePolicy::current().config.strict) throw CallError(message);
  log_message(LogLevel::warning, "{}", message);
}

}  // namespace frit::runtime

void frit::detail::note_draw(Generator& generator, const Tensor& bits, bool advances) {
  streams::Queue& queue = FusionServer::of(bits.device()).queues().queue_of(Stream::current());
  const std::scoped_lock lock(queue.mutex);
  if (runtime::Taping* taping = runtime::Taping::of(queue)) taping->draws().add(generator, bits, advances);
}
