#include "tests/cuda/simulator/device.h"

#include <cstdio>

#include "tests/cuda/simulator/survey.h"
#include "tests/harness/teardown.h"

namespace frit::simulator {
namespace {

// Plain data, because driver calls also come from destructors that run after a thread's own.
thread_local std::array<char, 1024> message{};

CUresult report(CUresult status, const char* text) {
  std::snprintf(message.data(), message.size(), "%s", text);
  return status;
}

/// Runs the stream's work until `count` pieces of it have finished.
void finish(CUstream stream, std::int64_t count) {
  try {
    for (; stream->finished < count; ++stream->finished) {
      const CUstream_st::Work& next = stream->work.front();
      require(!next.can_start || next.can_start(), "blocked on a collective that a rank may never join",
              CUDA_ERROR_LAUNCH_TIMEOUT);
      next.run();
      stream->work.pop_front();
    }
  } catch (const Fault& fault) {
    device().broken_by = fault;
    throw;
  }
}

void finish(const CUevent_st& event) {
  if (event.stream != nullptr) finish(event.stream, event.clock.at(event.stream->number));
}

}  // namespace

Device& device() {
  static Device& only = *new Device;
  return only;
}

ContextStack& context_stack() {
  thread_local ContextStack stack;
  return stack;
}

std::size_t memory_bytes() {
  const char* mebibytes = std::getenv("FRIT_SIMULATOR_MEBIBYTES");
  return (mebibytes != nullptr ? std::stoull(mebibytes) : 4096) << 20;
}

const char* last_message() { return message.data(); }

CUresult serve(Needs needs, const std::function<void()>& body) {
  test::require_not_torn_down<Device>("the CUDA driver");
  std::unique_lock next(device().turnstile);
  const std::scoped_lock lock(device().mutex);
  next.unlock();
  try {
    require(needs == Needs::nothing || device().is_initialised, "cuInit was not called",
            CUDA_ERROR_NOT_INITIALIZED);
    if (needs == Needs::context) {
      require(!context_stack().empty() && context_stack().back()->users > 0,
              "the thread has no current context", CUDA_ERROR_INVALID_CONTEXT);
      if (device().broken_by) return report(device().broken_by->status(), device().broken_by->what());
    }
    body();
    return CUDA_SUCCESS;
  } catch (const Fault& fault) {
    return report(fault.status(), fault.what());
  } catch (const std::exception& error) {
    return report(CUDA_ERROR_UNKNOWN, error.what());
  }
}

void enqueue(CUstream stream, std::function<void()> work, std::function<bool()> can_start) {
  constexpr std::int64_t queue_length = 1024;
  require(stream != nullptr, "used the default stream", CUDA_ERROR_INVALID_HANDLE);
  if (stream->captured) return stream->captured->push_back(std::move(work));
  merge(stream->clock, device().host_clock);
  finish(stream, stream->clock[stream->number]++ - queue_length);
  const auto run = [work = std::move(work), stream, clock = stream->clock] {
    work();
    device().memory.check_owner(stream->context);
    device().memory.check_order(stream->number, clock);
  };
  stream->work.push_back({run, std::move(can_start)});
}

bool poll(const CUevent_st& event) {
  CUstream stream = event.stream;
  if (stream == nullptr || stream->finished >= event.clock.at(stream->number)) {
    wait_on_host(event);
    return true;
  }
  const auto& can_start = stream->work.front().can_start;
  if (!can_start || can_start()) finish(stream, stream->finished + 1);
  return false;
}

void wait_on_host(const CUevent_st& event) {
  finish(event);
  merge(device().host_clock, event.clock);
}

void count_wait(const std::function<void()>& wait) {
  Counters& counters = device().counters;
  const std::int64_t before = counters.finished_launches;
  wait();
  if (counters.finished_launches == before || !std::exchange(device().has_launched, false)) return;
  ++counters.host_waits;
  note_in_survey("wait");
}

void wait_on_stream(CUstream stream, const CUevent_st& event) {
  if (event.stream == nullptr || event.stream == stream) return;
  enqueue(stream, [event] { finish(event); });
  merge(stream->clock, event.clock);
  ++device().counters.stream_waits;
}

}  // namespace frit::simulator

void frit_simulator_counters(frit::simulator::Counters* counters) {
  const std::scoped_lock lock(frit::simulator::device().mutex);
  *counters = frit::simulator::device().counters;
}
