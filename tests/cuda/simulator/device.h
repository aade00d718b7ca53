#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "support/inline_vector.h"
#include "tests/cuda/simulator/counters.h"
#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/program.h"

// The state behind the simulated driver. Queued work does not run until something waits for it, so a missing
// wait shows as poison or as a use after free. As on a real device, a fault in that work breaks the context.
// Vector clocks follow what events and the host's waits put in order, so a race between streams is a fault
// whichever of them happens to run first.

// The driver's header leaves these types to the driver.
// NOLINTBEGIN(readability-identifier-naming)
struct CUctx_st {
  int users = 0;
  bool has_peer_access = false;
};
struct CUstream_st {
  struct Work {
    std::function<void()> run;
    std::function<bool()> can_start;  ///< Empty, unless it waits for another rank.
  };

  CUcontext context = nullptr;
  std::deque<Work> work;
  std::int64_t finished = 0;
  int number = 0;
  frit::simulator::Clock clock;                                ///< What its next work comes after.
  std::optional<std::vector<std::function<void()>>> captured;  ///< Takes its work, during a capture.
};
struct CUevent_st {
  CUstream stream = nullptr;
  frit::simulator::Clock clock;
  CUcontext context = nullptr;
  std::shared_ptr<std::optional<std::chrono::steady_clock::time_point>> time;  ///< Null unless it is timed.
};
struct CUfunc_st {
  /// Checks a launch against the kernel's limits, and copies its parameters.
  std::function<std::function<void()>(const CUDA_KERNEL_NODE_PARAMS&)> prepare;
  unsigned max_shared_bytes = 48 << 10;  ///< That a launch may ask for.
};
// NOLINTEND(readability-identifier-naming)

namespace frit::simulator {

/// Far narrower than a real device's, so that ordinary tests reach the grid's second dimension.
inline constexpr unsigned max_grid_width = 100;
inline constexpr unsigned max_grid_height = 65535;

/// Of all devices together.
std::size_t memory_bytes();

inline constexpr int device_count = 2;

/// The state of all devices. They share an address space, and a fault breaks them all.
struct Device {
  std::mutex mutex;
  /// Held while a call waits for `mutex`, so that a thread that polls cannot take that back again and again.
  std::mutex turnstile;
  bool is_initialised = false;
  std::array<CUctx_st, device_count> contexts;
  std::optional<Fault> broken_by;
  /// The host faults on these addresses.
  Memory memory{Word{1} << 52, Word{1} << 32};
  int stream_count = 0;
  /// What has become of the host program's capture in global mode, while there is one.
  std::optional<CUresult> capture;
  CUstream captured = nullptr;
  Clock host_clock;  ///< What the host has waited for.
  Counters counters;
  bool has_launched = false;  ///< Since the last wait that counted.
};

Device& device();

/// The calling thread's contexts, the current one last.
using ContextStack = InlineVector<CUcontext, 16>;
ContextStack& context_stack();

enum class Needs : std::uint8_t { nothing, initialisation, context };

/// Runs the body of a driver call under the device's lock, and reports what it throws.
CUresult serve(Needs needs, const std::function<void()>& body);
inline CUresult serve(const std::function<void()>& body) { return serve(Needs::context, body); }

/// What the thread's last failed call was told.
const char* last_message();

void enqueue(CUstream stream, std::function<void()> work, std::function<bool()> can_start = {});
/// Runs one piece of the work before the event, if it can, and returns whether there was none.
bool poll(const CUevent_st& event);
/// An event for all that is queued on the stream.
inline CUevent_st event_after(CUstream stream) { return {stream, stream->clock, stream->context}; }
void wait_on_host(const CUevent_st& event);
void wait_on_stream(CUstream stream, const CUevent_st& event);

/// Runs a wait or a poll of the host, and counts it if it is the first to find new kernels unfinished.
void count_wait(const std::function<void()>& wait);

}  // namespace frit::simulator
