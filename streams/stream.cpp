#include <map>
#include <vector>

#include <fmt/core.h>

#include "streams/device_queues.h"
#include "streams/stream_state.h"
#include "support/process.h"

namespace frit {
namespace {

using detail::StreamState;

struct Registry {
  std::mutex mutex;
  std::map<std::string, StreamState, std::less<>> named;
  std::deque<StreamState> of_threads;
  std::vector<StreamState*> unused;
  int thread_count = 0;
};

// Never destroyed: threads may use their streams while the process exits.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

/// Lends a stream to a thread until it exits.
class ThreadStream {
 public:
  ThreadStream() {
    Registry& all = registry();
    const std::scoped_lock lock(all.mutex);
    if (all.unused.empty()) all.unused.push_back(&all.of_threads.emplace_back());
    state_ = all.unused.back();
    all.unused.pop_back();
    state_->rename(is_main_thread() ? "main" : fmt::format("thread {}", ++all.thread_count));
  }

  ~ThreadStream() {
    // The main thread's end is the process's, which leaves the work that nobody asked for.
    if (is_forked_child() || is_main_thread()) return;
    for (streams::Queue* queue : state_->queues) {
      if (queue != nullptr) queue->owner.flush(*queue, Interruption::barred);
    }
    const std::scoped_lock lock(registry().mutex);
    registry().unused.push_back(state_);
  }

  ThreadStream(const ThreadStream&) = delete;
  ThreadStream& operator=(const ThreadStream&) = delete;

  StreamState* state() const { return state_; }

 private:
  StreamState* state_;
};

// A plain pointer is quick to read, and stays valid for destructors that run after the `ThreadStream`'s.
thread_local StreamState* current_state = nullptr;

[[gnu::noinline]] StreamState* start_own_stream() {
  thread_local const ThreadStream own;
  return current_state = own.state();
}

}  // namespace

std::shared_ptr<const streams::StreamIdentity> StreamState::identity() const {
  const std::scoped_lock lock(mutex_);
  return identity_;
}

void StreamState::rename(std::string name) {
  static std::atomic<int> count = 0;
  has_marked_iteration = false;
  const std::scoped_lock lock(mutex_);
  identity_ = std::make_shared<streams::StreamIdentity>(streams::StreamIdentity{++count, std::move(name)});
  current_identity_ = identity_.get();
}

Stream Stream::current() {
  StreamState* state = current_state;
  return (state != nullptr ? state : start_own_stream())->stream();
}

Stream Stream::named(std::string_view name) {
  Registry& all = registry();
  const std::scoped_lock lock(all.mutex);
  const auto [entry, is_new] = all.named.try_emplace(std::string(name));
  if (is_new) entry->second.rename(entry->first);
  return entry->second.stream();
}

std::string Stream::name() const { return state_->identity()->name; }

StreamGuard::StreamGuard(Stream stream) : previous_(Stream::current()) {
  current_state = &StreamState::of(stream);
}
StreamGuard::~StreamGuard() { current_state = &StreamState::of(previous_); }

}  // namespace frit
