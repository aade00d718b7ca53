#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace frit {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline never = Deadline::max();

inline Deadline deadline_in(std::chrono::duration<double> time) {
  constexpr std::chrono::duration<double> longest = std::chrono::years(10);  // More could overflow.
  return Deadline::clock::now() + std::chrono::duration_cast<Deadline::duration>(std::min(time, longest));
}

inline bool has_passed(Deadline deadline) { return deadline != never && Deadline::clock::now() >= deadline; }

/// For libraries that cannot wait with a deadline. Returns whether `is_done` became true in time. It spins at
/// first, and then sleeps for a small share of what it has waited.
template <class Condition>
bool poll_until(Deadline deadline, const Condition& is_done) {
  constexpr Deadline::duration spin = std::chrono::microseconds(200);
  constexpr Deadline::duration longest_sleep = std::chrono::milliseconds(1);
  const Deadline start = Deadline::clock::now();
  while (!is_done()) {
    const Deadline now = Deadline::clock::now();
    if (now >= deadline) return is_done();
    if (now - start < spin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min((now - start) / 16, longest_sleep));
    }
  }
  return true;
}

}  // namespace frit
