// Frit beside a host program that makes CUDA calls of its own, on the same threads.

#include <frit/creation.h>

#include "tests/cuda/driver_calls.h"

namespace frit::test {
namespace {

/// The tests build without CUDA's headers, so handles are plain pointers here.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  CAPTURE(name);
  REQUIRE(reinterpret_cast<int (*)(Arguments...)>(driver_symbol(name))(arguments...) == 0);
}

void* current_context() {
  void* context = nullptr;
  call_driver("cuCtxGetCurrent", &context);
  return context;
}

TEST_CASE("a custom op has the device's context, and the thread that runs it keeps its own",
          "[device][cuda][needs-cuda]") {
  const Tensor x = zeros({1}, DType::f32, device());
  void* const before = current_context();
  // The server and this thread race for each op.
  for (int round = 0; round < 200; ++round) {
    void* inside = nullptr;
    client().register_op(Stream::current(), {"look", {}, {x}},
                         [&](const OperationContext&) { inside = current_context(); });
    client().sync();
    REQUIRE(inside != nullptr);
    REQUIRE(current_context() == before);
  }
}

TEST_CASE("Frit allocates, waits and frees while the host program captures a stream",
          "[device][cuda][needs-cuda]") {
  constexpr unsigned non_blocking = 1;
  constexpr int global_mode = 0;
  client().sync();
  int ordinal = 0;
  void* context = nullptr;
  void* stream = nullptr;
  void* graph = nullptr;
  call_driver("cuDeviceGet", &ordinal, device().index);
  call_driver("cuDevicePrimaryCtxRetain", &context, ordinal);
  call_driver("cuCtxPushCurrent_v2", context);
  call_driver("cuStreamCreate", &stream, non_blocking);
  call_driver("cuStreamBeginCapture_v2", stream, global_mode);

  trim_memory(device());
  CHECK(from_host(std::vector<float>(5000, 1), {5000}, device()).to_vector<float>().back() == 1);
  CHECK_NOTHROW(client().sync_all());
  trim_memory(device());

  int mode = global_mode;
  call_driver("cuThreadExchangeStreamCaptureMode", &mode);
  CHECK(mode == global_mode);
  call_driver("cuStreamEndCapture", stream, &graph);
  call_driver("cuGraphDestroy", graph);
  call_driver("cuStreamDestroy_v2", stream);
  call_driver("cuCtxPopCurrent_v2", &context);
  call_driver("cuDevicePrimaryCtxRelease_v2", ordinal);
}

}  // namespace
}  // namespace frit::test
