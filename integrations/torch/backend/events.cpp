#include "events.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "call.h"
#include "devices.h"
#include "sharing.h"

namespace torch_frit {
namespace {

/// What is known of one stream on one device.
struct Progress {
  Event::Marks awaited;
  std::uint64_t calls = 0;  ///< The work of so many is done, once `end` is.
  std::optional<frit::Event> end;
};

class LockedProgress {
 public:
  explicit LockedProgress(c10::Stream stream) : lock_(all().mutex), progress_(all().by_stream[stream]) {
    std::erase_if(progress_.awaited, [](const auto& mark) { return mark->is_done(); });
  }

  Progress* operator->() const { return &progress_; }

 private:
  struct All {
    std::mutex mutex;
    std::unordered_map<c10::Stream, Progress> by_stream;
  };

  static All& all() {
    static auto* const only = new All;
    return *only;
  }

  std::scoped_lock<std::mutex> lock_;
  Progress& progress_;
};

void note_end(c10::Stream stream, std::uint64_t calls, std::optional<frit::Event> end = std::nullopt) {
  const LockedProgress progress(stream);
  progress->calls = calls;
  progress->end = std::move(end);
}

void wait_for_all(const Event::Marks& marks) {
  for (const auto& mark : marks) mark->wait();
}

void sync(c10::Stream stream) {
  with_torch_errors([&] { client_of(stream.device()).sync(stream_of(stream.id()).stream); });
}

}  // namespace

Event::Event(c10::Stream stream, bool is_timed) : is_timed_(is_timed) {
  const StreamRecord& record = stream_of(stream.id());
  if (is_capturing(record, stream.device())) return;
  own_ = std::make_shared<frit::Event>(client_of(stream.device()).record_event(record.stream));
  marks_ = LockedProgress(stream)->awaited;
  marks_.insert(own_);
}

void Event::precede(c10::Stream waiter) const {
  LockedProgress(waiter)->awaited.insert(marks_.begin(), marks_.end());
}

bool Event::is_done() const {
  if (is_timed_) wait();
  return std::ranges::all_of(marks_, [](const auto& mark) { return mark->is_done(); });
}

void Event::wait() const { wait_for_all(marks_); }

double Event::seconds_since(const Event& start) const {
  TORCH_CHECK(own_ && start.own_, "an event that was recorded in a capture has no time");
  const auto time_of = [&](const Event& event) {
    double latest = event.own_->seconds_since(*start.own_);
    for (const auto& mark : event.marks_) {
      if (mark->device() == own_->device()) latest = std::max(latest, mark->seconds_since(*start.own_));
    }
    return latest;
  };
  return time_of(*this) - time_of(start);
}

// A new event is never done at once, so a caller that polls is given the same one until it queues more.
bool is_idle(c10::Stream stream) {
  const StreamRecord& record = stream_of(stream.id());
  const std::uint64_t calls = record.calls;
  if (LockedProgress(stream)->calls != calls)
    note_end(stream, calls, client_of(stream.device()).record_event(record.stream));
  const LockedProgress progress(stream);
  return progress->awaited.empty() && (!progress->end || progress->end->is_done());
}

void wait_for(c10::Stream stream) {
  const std::uint64_t calls = stream_of(stream.id()).calls;
  const Event::Marks awaited = LockedProgress(stream)->awaited;
  wait_for_all(awaited);
  sync(stream);
  note_end(stream, calls);
}

void wait_for(c10::Device device) {
  const auto stream_here = [&](c10::StreamId id) {
    return c10::Stream(c10::Stream::UNSAFE, {device_type, index_of(device)}, id);
  };
  const c10::StreamId current = current_stream().id;
  std::vector<std::uint64_t> calls(stream_count());
  for (c10::StreamId id = 0; id < std::ssize(calls); ++id) calls[id] = stream_of(id).calls;
  client_of(device).wait_for_all_streams();
  wait_for_sharers(client_of(device).device());
  for (c10::StreamId id = 0; id < std::ssize(calls); ++id) note_end(stream_here(id), calls[id]);
  sync(stream_here(current));
  for (c10::StreamId id = 0; id < std::ssize(calls); ++id) {
    if (stream_of(id).is_side && calls[id] > 0 && !is_capturing(stream_of(id), device)) sync(stream_here(id));
  }
}

}  // namespace torch_frit
