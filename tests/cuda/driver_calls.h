#pragma once

#include <memory>

#include <dlfcn.h>

#include "tests/cuda/simulator/counters.h"
#include "tests/harness/harness.h"

namespace frit::test {

using simulator::Counters;

/// A function of the CUDA driver or of HIP, real or simulated. Null unless the device under test has it.
inline void* driver_symbol(const char* name) {
  if (device().type != DeviceType::cuda && device().type != DeviceType::rocm) return nullptr;
  const char* file = device().type == DeviceType::cuda ? "libcuda.so.1" : "libamdhip64.so.7";
  const std::unique_ptr<void, int (*)(void*)> driver(dlopen(file, RTLD_NOW | RTLD_NOLOAD), dlclose);
  return driver ? dlsym(driver.get(), name) : nullptr;
}

inline bool is_simulated() { return driver_symbol("frit_simulator_counters") != nullptr; }

/// All 0 unless the driver is simulated.
inline Counters driver_counters() {
  Counters counters;
  if (void* symbol = driver_symbol("frit_simulator_counters"))
    reinterpret_cast<decltype(&frit_simulator_counters)>(symbol)(&counters);
  return counters;
}

/// Checks how far one of the simulator's counters moves during `work`.
inline void check_driver_calls(std::int64_t Counters::* counter, std::int64_t expected,
                               const std::function<void()>& work) {
  // A sync would put the streams in order, and so hide a race.
  client().flush_queue();
  ops_run();
  const std::int64_t before = driver_counters().*counter;
  work();
  // ROCm has no library of products, and uses no matrix cores.
  const bool is_of_cuda = counter == &Counters::library_calls || counter == &Counters::tensor_core_work;
  if (is_of_cuda && device().type != DeviceType::cuda) expected = 0;
  if (is_simulated()) CHECK(driver_counters().*counter - before == expected);
}

}  // namespace frit::test
