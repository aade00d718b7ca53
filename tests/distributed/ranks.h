#pragma once

#include <functional>
#include <future>

#include "tests/harness/samples.h"

// These tests need several devices, so they are hidden from a plain run: see CMakeLists.txt.

namespace frit::test {

/// Up to four devices of the kind under test. If there is only one, the CPU is the second.
std::vector<Device> local_devices();

/// The group under test, as the way in which this process was started has it: over MPI, over NCCL for the
/// rank in `FRIT_TEST_NCCL_RANK`, or of `local_devices()`.
CollectiveGroup group();

/// Calls `part` for each local rank of a group, the last first, and returns the results in order of rank.
std::vector<Tensor> on_each_rank(const CollectiveGroup& ranks,
                                 const std::function<Tensor(Device, int)>& part);

/// Values that are converted on the host.
Tensor tensor_on(Device device, const Values& values, const Dims& shape, DType dtype = DType::f32);

/// Keeps a device's server busy with a custom op that writes `tensor`, until `open` or the end of the scope.
class Gate {
 public:
  explicit Gate(const Tensor& tensor);
  ~Gate() { open(); }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  void open() { promise_ = {}; }

 private:
  std::promise<void> promise_;
};

}  // namespace frit::test
