#include "streams.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include <frit/graphs.h>

#include "devices.h"

namespace torch_frit {
namespace {

/// The streams by id. Frit gives a dead thread's stream to the next new one, so there are few.
struct Streams {
  static Streams& all() {
    static auto* const only = new Streams;
    return *only;
  }

  StreamRecord& record_of(frit::Stream stream, bool is_side) {
    const std::scoped_lock lock(mutex);
    const auto known = std::ranges::find(records, stream, &StreamRecord::stream);
    return known != records.end() ? *known : records.emplace_back(stream, std::ssize(records), is_side);
  }

  std::mutex mutex;
  std::deque<StreamRecord> records;
};

struct ThreadStreams {
  StreamRecord& own = Streams::all().record_of(frit::Stream::current(), false);
  StreamRecord* current = &own;
};

ThreadStreams& of_this_thread() {
  thread_local ThreadStreams streams;
  return streams;
}

}  // namespace

StreamRecord& current_stream() { return *of_this_thread().current; }
StreamRecord& own_stream() { return of_this_thread().own; }
StreamRecord& side_stream() {
  return Streams::all().record_of(frit::AcceleratorGraphBackend::new_stream(), true);
}

StreamRecord& stream_of(c10::StreamId id) {
  if (id == current_stream().id) return current_stream();
  Streams& all = Streams::all();
  const std::scoped_lock lock(all.mutex);
  TORCH_CHECK(id >= 0 && id < std::ssize(all.records), "frit has no stream ", id);
  return all.records[id];
}

c10::StreamId stream_count() {
  const std::scoped_lock lock(Streams::all().mutex);
  return std::ssize(Streams::all().records);
}

StreamRecord& exchange_stream(StreamRecord& next) { return *std::exchange(of_this_thread().current, &next); }

bool is_capturing(const StreamRecord& stream, c10::Device device) {
  const frit::StreamGuard guard(stream.stream);
  return frit::get_accelerator_graph_backend(client_of(device).device())->is_current_stream_capturing();
}

}  // namespace torch_frit
