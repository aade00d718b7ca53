#include "tests/harness/samples.h"
#include "tests/trials/random_program.h"

namespace frit::test {
namespace {

void check_program(const trials::RandomProgram& program, ExecutionMode mode = ExecutionMode::fused,
                   const std::vector<Stream>& streams = {Stream::current()}) {
  CAPTURE(program.seed, program.sizes[0], program.sizes[1], program.sizes[2]);
  const auto run_in = [&](ExecutionMode chosen) {
    const ModeGuard guard(chosen);
    std::vector<HostData> reads;
    program.queue(sample, [&](const Tensor& x) { reads.push_back(x.read()); }, streams);
    return reads;
  };
  const std::vector<HostData> expected = run_in(ExecutionMode::reference);
  const std::vector<HostData> actual = run_in(mode);
  REQUIRE(actual.size() == expected.size());
  for (std::size_t read = 0; read < actual.size(); ++read) {
    CAPTURE(read);
    REQUIRE(trials::are_same(actual[read], expected[read]));
  }
}

/// `--rng-seed N` moves on to other programs.
std::uint64_t seed_number(int i) { return (std::uint64_t{Catch::rngSeed()} * 1'000'000) + i; }

}  // namespace

TEST_CASE("random programs agree with the reference", "[device][random]") {
  for (int i = 0; i < (full() ? 400 : 20); ++i) {
    // The later sizes meet the plans of the earlier ones, and must meet their conditions or be planned anew.
    check_program({.seed = seed_number(i), .sizes = {3, 4, 6}});
    check_program({.seed = seed_number(i), .sizes = {5, 6, 10}});
    if (i % 2 == 0) check_program({.seed = seed_number(i), .sizes = {4, 4, 4}});
  }
}

TEST_CASE("random programs draw every form of kernel", "[random]") {
  std::string kernels;
  for (int i = 0; i < 20; ++i) {
    const trials::RandomProgram program = {.seed = static_cast<std::uint64_t>(i), .sizes = {5, 6, 10}};
    const auto queue = [&] { program.queue(sample, [](const Tensor& x) { x.read(); }, {Stream::current()}); };
    for (const PlanExplanation& plan : explain(device(), queue)) {
      for (const KernelExplanation& kernel : plan.kernels)
        kernels += kernel.code + (kernel.parts > 1 ? "parts" : "");
    }
  }
  for (const char* sign :
       {"map:", "rows:", "columns:", "contraction:", "chain:", "decay", "tiles with", " if %", "parts"}) {
    CAPTURE(sign);
    CHECK(kernels.find(sign) != std::string::npos);
  }
}

TEST_CASE("random programs on several streams agree with the reference", "[device][random]") {
  for (int i = 0; i < (full() ? 300 : 12); ++i) {
    check_program({.seed = seed_number(1000 + i), .sizes = {2, 17, 68}, .steps = 30}, ExecutionMode::fused,
                  {Stream::named("first"), Stream::named("second"), Stream::named("third")});
  }
}

TEST_CASE("random programs with long rows agree with the reference", "[device][random]") {
  for (int i = 0; i < (full() ? 200 : 8); ++i) {
    check_program({.seed = seed_number(2000 + i), .sizes = {3, 7, 1100}, .steps = 12});
  }
}

TEST_CASE("random programs agree with the reference op by op", "[device][random]") {
  for (int i = 0; i < (full() ? 100 : 3); ++i) {
    check_program({.seed = seed_number(3000 + i)}, ExecutionMode::op_by_op);
  }
}

}  // namespace frit::test
