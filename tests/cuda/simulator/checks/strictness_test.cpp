// The simulator is evidence only if its checks can fail.

#include <catch2/catch.hpp>

#include "tests/cuda/simulator/assembler.h"
#include "tests/cuda/simulator/device.h"

namespace frit::simulator {
namespace {

using Catch::Contains;

/// A kernel in which `%data` is the parameter, `%thread` the thread's number, and `%odd` its lowest bit.
std::string module_with(std::string_view body) {
  return fmt::format(R"(.version 8.1
.target sm_90
.address_size 64
.visible .entry test(.param .u64 data) .maxntid 64 {{
  .reg .pred %odd;
  .reg .b32 %thread, %word;
  .reg .b64 %data;
  .shared .align 4 .b8 common[4];
  ld.param.b64 %data, [data];
  mov.u32 %thread, %tid.x;
  and.b32 %word, %thread, 1;
  setp.eq.b32 %odd, %word, 1;
  {}
$L_end:
  ret;
}})",
                     body);
}

/// Runs two warps on eight bytes.
void run(std::string_view body) {
  assemble(module_with(body));
  Memory memory(1 << 20, 1 << 20);
  Program program(module_with(body), memory);
  execute(program, program.entries.at("test"), {1, 1, 64}, {memory.allocate(8)});
}

TEST_CASE("bad addresses are faults") {
  CHECK_NOTHROW(run("ld.global.b32 %word, [%data+4];"));
  CHECK_THROWS_WITH(run("ld.global.b32 %word, [%data+8];"), Contains("out of bounds"));
  CHECK_THROWS_WITH(run("st.global.b32 [%data+-4], %word;"), Contains("out of bounds"));
  CHECK_THROWS_WITH(run("st.global.b32 [%data+2], %word;"), Contains("misaligned"));
  CHECK_THROWS_WITH(run("st.shared.b32 [common+4], %word;"), Contains("out of bounds"));
}

TEST_CASE("races on shared memory are faults") {
  const std::string write = "setp.eq.b32 %odd, %thread, 0; @%odd st.shared.b32 [common], %word;";
  const std::string read = "ld.shared.b32 %word, [common];";
  const std::string barrier = "bar.sync 0;";
  CHECK_NOTHROW(run(write + barrier + read + barrier + write));
  CHECK_THROWS_WITH(run(read), Contains("has not written"));
  CHECK_THROWS_WITH(run(write + read), Contains("another thread wrote"));
  CHECK_THROWS_WITH(run(write + barrier + read + write), Contains("another thread used"));
}

TEST_CASE("a copy to shared memory may be read only after its wait, and by others after a barrier") {
  const std::string copy =
      "setp.eq.b32 %odd, %thread, 0; @%odd cp.async.ca.shared.global [common], [%data], 4;";
  const std::string commit = "cp.async.commit_group;";
  const std::string wait = "cp.async.wait_group 0;";
  const std::string read = "bar.sync 0; ld.shared.b32 %word, [common];";
  CHECK_NOTHROW(run(copy + commit + wait + read));
  CHECK_THROWS_WITH(run(copy + wait + read), Contains("a copy may not have reached"));
  CHECK_THROWS_WITH(run(copy + commit + "cp.async.wait_group 1;" + read),
                    Contains("a copy may not have reached"));
  CHECK_THROWS_WITH(run(copy + commit + "bar.sync 0;" + wait + "ld.shared.b32 %word, [common];"),
                    Contains("another thread wrote"));
}

TEST_CASE("streams that share an allocation in no order are a fault, unless both read") {
  const auto share = [](Touch first, Touch second, const Clock& second_clock) {
    Memory memory(1 << 20, 1 << 20);
    const Word address = memory.allocate(8);
    memory.find(address, 4, first);
    memory.check_order(1, {{1, 2}});
    memory.find(address + 4, 4, second);
    memory.check_order(2, second_clock);
  };
  CHECK_NOTHROW(share(Touch::read, Touch::read, {{2, 1}}));
  CHECK_NOTHROW(share(Touch::write, Touch::write, {{1, 2}, {2, 1}}));
  CHECK_THROWS_WITH(share(Touch::write, Touch::read, {{2, 1}}), Contains("race"));
  CHECK_THROWS_WITH(share(Touch::read, Touch::write, {{2, 1}}), Contains("race"));
  CHECK_THROWS_WITH(share(Touch::write, Touch::write, {{1, 1}, {2, 1}}), Contains("race"));
}

TEST_CASE("only a peer copy may touch the memory of another device") {
  const std::array<CUctx_st, 2> contexts;
  Memory memory(1 << 20, 1 << 20);
  memory.find(memory.allocate(8, &contexts[1]), 4, Touch::read);
  CHECK_NOTHROW(memory.check_owner(&contexts[1]));
  memory.allow_any_owner();
  CHECK_NOTHROW(memory.check_owner(contexts.data()));
  CHECK_THROWS_WITH(memory.check_owner(contexts.data()), Contains("another device"));
}

TEST_CASE("a barrier or shuffle that some threads miss is a fault") {
  CHECK_THROWS_WITH(run("@%odd bra $L_end; bar.sync 0;"), Contains("part of a warp"));
  CHECK_THROWS_WITH(run("@%odd bra $L_end; shfl.sync.bfly.b32 %word, %word, 1, 31, -1;"),
                    Contains("part of a warp"));
  CHECK_THROWS_WITH(run("setp.lt.u32 %odd, %thread, 32; @%odd bra $L_end; bar.sync 0;"),
                    Contains("part of a block"));
}

TEST_CASE("text that ptxas refuses, or that the simulator cannot run exactly, does not load") {
  CHECK_THROWS_WITH(run("add.s64 %word, %word, 1;"), Contains("ptxas refused"));
  CHECK_THROWS_WITH(run("ex2.approx.f32 %word, %word;"), Contains("unknown instruction"));
  CHECK_THROWS_WITH(run("add.rn.ftz.f32 %word, %word, %word;"), Contains("unknown instruction"));
  CHECK_THROWS_WITH(run("mul.f32 %word, %word, %word;"), Contains("unknown instruction"));
}

TEST_CASE("the driver needs a context, keeps to its limits, and defers work") {
  CUcontext context = nullptr;
  CUdeviceptr data = 0;
  REQUIRE(cuInit(0) == CUDA_SUCCESS);
  REQUIRE(cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS);
  CHECK(cuMemAlloc(&data, 8) == CUDA_ERROR_INVALID_CONTEXT);

  CUstream stream = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  REQUIRE(cuCtxSetCurrent(context) == CUDA_SUCCESS);
  REQUIRE(cuMemAlloc(&data, 8) == CUDA_SUCCESS);
  REQUIRE(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS);
  const std::string ptx = module_with("ld.global.b32 %word, [%data];");
  REQUIRE(cuModuleLoadDataEx(&module, ptx.c_str(), 0, nullptr, nullptr) == CUDA_SUCCESS);
  REQUIRE(cuModuleGetFunction(&function, module, "test") == CUDA_SUCCESS);
  const auto launch = [&](unsigned blocks, unsigned threads) {
    void* parameter = &data;
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, &parameter, nullptr);
  };
  CHECK(launch(max_grid_width + 1, 64) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(1, 96) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(1, 64) == CUDA_SUCCESS);
  CHECK(cuMemFree(data) == CUDA_SUCCESS);
  CHECK(cuStreamSynchronize(stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK(launch(1, 64) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

}  // namespace
}  // namespace frit::simulator
