// A call to the driver that fails gives an error that names it, or is worked around. It never gives a wrong
// result, and what Frit does next keeps to the specification.

#include "tests/runtime/graphs/helpers.h"
#include "tests/xpu/test_driver.h"

namespace frit::test {
namespace {

using Catch::Contains;

/// Uploads, compiles, launches, captures, replays and reads, on two streams.
Values use_everything() {
  const Tensor swap = tensor({0, 1, 1, 0}, {2, 2});
  Tensor x = tensor({1, 2, 3, 4}, {2, 2});
  for (int step = 0; step < 5; ++step) {
    x = matmul(matmul(matmul(x, swap), swap), swap);
    submit_queued();
  }
  const StreamGuard guard(Stream::named("second"));
  return values(x + 1);
}

void start_afresh() {
  try {
    client().sync_all();
  } catch (const ExecutionError&) {  // NOLINT(bugprone-empty-catch): the failure of a dropped tensor.
  }
  client().clear_caches();
  trim_memory(device());
}

TEST_CASE("any one call of the driver may fail", "[.test-driver]") {
  const char* function = GENERATE(
      as<const char*>(), "zeMemAllocDevice", "zeMemAllocHost", "zeContextMakeMemoryResident",
      "zeCommandQueueExecuteCommandLists", "zeCommandQueueSynchronize", "zeFenceCreate", "zeFenceReset",
      "zeFenceHostSynchronize", "zeEventHostReset", "zeCommandListCreate", "zeCommandListClose",
      "zeCommandListReset", "zeCommandListAppendBarrier", "zeCommandListAppendMemoryCopy",
      "zeCommandListAppendLaunchKernel", "zeModuleCreate", "zeModuleGetNativeBinary", "zeKernelCreate",
      "zeKernelSetIndirectAccess", "zeKernelSetGroupSize", "zeKernelSetArgumentValue");
  const Values expected = {3, 2, 5, 4};
  const PolicyGuard policy({});
  use_everything();
  start_afresh();
  const std::int64_t calls = calls_during(function, use_everything);
  CAPTURE(function, calls);
  REQUIRE(calls > 0);
  for (std::int64_t skip = 0; skip < calls; skip += full() ? 1 : 1 + (calls / 4)) {
    CAPTURE(skip);
    start_afresh();
    Values actual = expected;
    try {
      const FailingCall failing(function, skip, 1);
      actual = use_everything();
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Contains(function));
    }
    CHECK(actual == expected);
    CHECK(use_everything() == expected);
  }
  start_afresh();
}

TEST_CASE("kernels run on a device that tensors have filled", "[.test-driver]") {
  const PolicyGuard policy({});
  const Tensor x = grid();
  const Tensor counter = vector(Values(6, 0));
  repeat_synced(1, [&] { increment(counter, x); });
  const FailingCall full_device("zeMemAllocDevice");
  CHECK(repeat_synced(6, [&] { increment(counter, x); }).graph_replays > 0);
  CHECK(values(counter) == Values(6, 7));
  CHECK_THROWS_WITH(ones({1 << 26}, DType::u8, device()).read(), Contains("out of memory"));
}

TEST_CASE("memory is not freed under work that could not be waited for", "[.test-driver]") {
  start_afresh();
  const Tensor result = sum(vector({1, 2, 3}));
  submit_queued();
  {
    const FailingCall failing("zeCommandQueueSynchronize");
    trim_memory(device());
  }
  CHECK(values(result) == Values{6});
}

TEST_CASE("child: a lost device", "[.child]") {
  const Tensor x = vector({1, 2}) + 1;
  submit_queued();
  FRIT_DRIVER_CONTROL(frit_test_xpu_lose_device)();
  const auto says_why = Contains("the device hung, was reset or was removed");
  CHECK_THROWS_WITH(x.read(), says_why);
  CHECK_THROWS_WITH((x * x).read(), says_why);
  CHECK_THROWS_WITH(client().sync(), says_why);
  CHECK(values(ones({1}) + 1) == Values{2});
}

TEST_CASE("all work on a lost device fails, and the rest of the process goes on", "[.test-driver]") {
  check_child("child: a lost device");
}

}  // namespace
}  // namespace frit::test
