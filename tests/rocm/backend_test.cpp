#include <cstdlib>

#include "bench/workloads.h"
#include "tests/cuda/driver_calls.h"
#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

template <class... Arguments>
int call_hip(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(driver_symbol(name))(arguments...);
}

int current_device() {
  int index = -1;
  return call_hip("hipGetDevice", &index) == 0 ? index : -1;
}

TEST_CASE("child: run kernels with a table, a call, barriers and shuffles", "[.child]") {
  CHECK(rocm_gcn_arch_name(device()) == std::getenv("FRIT_HIP_TARGET"));
  check_against_reference([] { return std::vector{softmax(sin(sample({3, 1500}) * 1e6), -1)}; }, 1e-6);
}

TEST_CASE("kernels are built for exactly the GPU's target id", "[.stand-in]") {
  const std::string target = GENERATE("gfx900:xnack-", "gfx90a:sramecc-:xnack+", "gfx942:sramecc+:xnack-",
                                      "gfx950:sramecc+:xnack-", "gfx1030", "gfx1100", "gfx1201");
  const ChildResult child = run_child("child: run kernels with a table*", {"FRIT_HIP_TARGET=" + target});
  CAPTURE(target, child.output);
  CHECK(child.status == 0);
}

TEST_CASE("a GPU that is too old or too new is unavailable, and says so", "[.stand-in]") {
  const std::string target = GENERATE("gfx803", "gfx9900");
  const ChildResult child = run_child("child: run kernels with a table*", {"FRIT_HIP_TARGET=" + target});
  CHECK(child.status != 0);
  CHECK_THAT(child.output, Catch::Contains("is a " + target + ", and Frit needs a gfx900 or later"));
}

TEST_CASE("child: compile the workloads at both sizes", "[.child]") {
  for (const bench::Workload& workload : bench::all_workloads()) {
    for (const std::vector<Dims>& shapes : {workload.small_shapes, workload.gpu_shapes}) {
      CAPTURE(workload.name);
      std::vector<Tensor> inputs;
      for (const Dims& shape : shapes) inputs.push_back(ones(shape, DType::f32, device()));
      client().sync();
      CHECK(count([&] { return workload.run(inputs); }).kernels_launched > 0);
    }
  }
}

TEST_CASE("no kernel of the workloads spills", "[.stand-in]") {
  const ChildResult child = run_child(
      "child: compile the workloads*",
      {"FRIT_HIP_REFUSES_SPILLS=1", "FRIT_SIMULATOR_SURVEY=/dev/null", "FRIT_SIMULATOR_MEBIBYTES=16384"});
  CAPTURE(child.output);
  CHECK(child.status == 0);
}

TEST_CASE("a custom op has its device, and the thread that runs it keeps its own", "[.stand-in]") {
  const GlobalFusionClient second(Device::rocm(1));
  const Tensor x = zeros({1}, DType::f32, second.device());
  // The server and this thread race for each op.
  for (int round = 0; round < 200; ++round) {
    int inside = -1;
    second.register_op(Stream::current(), {"look", {}, {x}},
                       [&](const OperationContext&) { inside = current_device(); });
    second.sync();
    REQUIRE(inside == 1);
    REQUIRE(current_device() == 0);
  }
}

TEST_CASE("a thread's last failure is the host program's alone", "[.stand-in]") {
  constexpr int invalid_device = 101;
  CHECK(call_hip("hipSetDevice", 99) == invalid_device);
  CHECK(sum(vector({1, 2})).item<float>() == 3);
  CHECK(call_hip("hipGetLastError") == invalid_device);

  const Tensor x = zeros({1}, DType::f32, device());
  for (int round = 0; round < 200; ++round) {
    client().register_op(Stream::current(), {"fail", {}, {x}},
                         [](const OperationContext&) { call_hip("hipSetDevice", 99); });
    client().sync();
    REQUIRE(call_hip("hipPeekAtLastError") == 0);
  }
}

}  // namespace
}  // namespace frit::test
