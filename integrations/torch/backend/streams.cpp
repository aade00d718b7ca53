#include "threads.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <vector>

#include <ATen/Parallel.h>
#include <frit/threads.h>

namespace torch_frit {
namespace {

/// The streams by id. Frit gives a dead thread's stream to the next new one, so there are few.
class Streams {
 public:
  static Streams& all() {
    static auto* const only = new Streams;
    return *only;
  }

  c10::StreamId id_of(frit::Stream stream) {
    const std::scoped_lock lock(mutex_);
    const c10::StreamId id = std::ranges::find(streams_, stream) - streams_.begin();
    if (id == std::ssize(streams_)) streams_.push_back(stream);
    return id;
  }

  frit::Stream at(c10::StreamId id) {
    const std::scoped_lock lock(mutex_);
    TORCH_CHECK(id >= 0 && id < std::ssize(streams_), "frit has no stream ", id);
    return streams_[id];
  }

 private:
  std::mutex mutex_;
  std::vector<frit::Stream> streams_;
};

struct Current {
  frit::Stream stream = frit::Stream::current();
  c10::StreamId id = Streams::all().id_of(stream);
};

Current& current() {
  thread_local Current state;
  return state;
}

}  // namespace

frit::Stream stream() { return current().stream; }
c10::StreamId stream_id() { return current().id; }

frit::Stream stream_of(c10::StreamId id) { return id == stream_id() ? stream() : Streams::all().at(id); }

c10::StreamId exchange_stream(c10::StreamId id) { return std::exchange(current(), {stream_of(id), id}).id; }

// Torch keeps the count for each thread. The thread that has just changed its own, or has just inherited the
// newest, decides.
void follow_thread_count() {
  static const bool is_set = [] {
    const char* setting = std::getenv("FRIT_CPU_THREADS");
    return setting != nullptr && *setting != '\0';
  }();
  static std::atomic<int> followed = 0;
  thread_local int seen = 0;
  const int count = at::get_num_threads();
  if (!is_set && std::exchange(seen, count) != count && followed.exchange(count) != count) {
    frit::set_cpu_thread_count(count);
  }
}

}  // namespace torch_frit
