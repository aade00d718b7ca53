#pragma once

#include <functional>
#include <vector>

#include <catch2/catch.hpp>
#include <frit/client.h>
#include <frit/introspection.h>

// One test body serves every device: `frit-tests --device D` picks the device, and a test that uses it is
// tagged [device].

namespace frit::test {

Device device();
GlobalFusionClient client();

/// True under `--full`: run the big matrices whole, and not a sample.
bool full();

/// Runs the device's ops in another mode until the end of the scope.
class ModeGuard {
 public:
  explicit ModeGuard(ExecutionMode mode) : previous_(client().execution_mode()) {
    client().set_execution_mode(mode);
  }
  ~ModeGuard() { client().set_execution_mode(previous_); }
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;

 private:
  ExecutionMode previous_;
};

/// The device's count of ops, once all that has been started has run. It starts nothing.
std::int64_t ops_run();

/// How much the device's counters grow while `work` runs and is synced. Tensors that it returns stay alive
/// through the sync.
Stats count(const std::function<std::vector<Tensor>()>& work);

/// The elements of any dtype, as doubles.
std::vector<double> to_doubles(const HostData& data);

/// `|actual - expected| / |expected|` in the Euclidean norm. Infinite if shapes or dtypes differ, or if a NaN
/// or an infinity is not matched by the same in the other.
double relative_error(const HostData& actual, const HostData& expected);

/// Runs `program` fused and on the reference interpreter, and checks that each result agrees within
/// `tolerance`, by `relative_error`. With 0, integers must match in every bit.
void check_against_reference(const std::function<std::vector<Tensor>()>& program, double tolerance = 0);

}  // namespace frit::test
