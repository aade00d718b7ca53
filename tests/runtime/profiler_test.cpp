#include <fstream>
#include <thread>

#include <nlohmann/json.hpp>

#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Names = std::vector<std::string>;

Names take_names() {
  Names names;
  for (const PhaseSample& sample : phase_buffer()) names.push_back(sample.name);
  return names;
}

struct PhaseTiming {
  PhaseTiming() {
    client().sync_all();
    set_phase_timing(true);
    phase_buffer();
  }
  ~PhaseTiming() { set_phase_timing(false); }
  PhaseTiming(const PhaseTiming&) = delete;
  PhaseTiming& operator=(const PhaseTiming&) = delete;
};

}  // namespace

TEST_CASE("markers synchronise only when asked to", "[device][profiler]") {
  const Tensor x = vector({1});
  client().sync_all();
  const std::int64_t before = ops_run();
  x += 1;
  mark("look");
  range_push("outer");
  range_pop();
  {
    const auto range = nvtx_range("off", false, device());
  }
  CHECK(ops_run() == before);
  mark("look", device());
  CHECK(ops_run() == before + 1);
  {
    const auto range = nvtx_range("inner", true, device());
    x += 1;
  }
  CHECK(ops_run() == before + 2);
  CHECK_REJECTS(range_pop(), "range_pop: no range is open on this thread");
}

TEST_CASE("a range labels the kernels that later run its ops", "[device][profiler]") {
  const Tensor x = vector({1, 2});
  Tensor y;
  const auto plans = explain(device(), [&] {
    range_push("step");
    y = x + 1;
    range_push("head");
    y = y * 2;
    range_pop();
    range_pop();
    y = y - 1;
  });
  CHECK(plans.at(0).kernels.at(0).label == "step, step/head");
}

TEST_CASE("child: a range with a strange name", "[.child]") {
  const Tensor x = vector({1, 2});
  Tensor y;
  const auto plans = explain(device(), [&] {
    const auto range = nvtx_range("caf\xe9 \xed\xa0\x80 \u00e9\U0001F600 \"a\\n\" &lt;\n\xf0\x9f");
    y = x + 1;
  });
  CHECK_THAT(
      to_dot(plans),
      Catch::Contains("caf\uFFFD \uFFFD\uFFFD\uFFFD \u00e9\U0001F600 \\\"a\\\\n\\\" &amp;lt; \uFFFD\uFFFD"));
}

TEST_CASE("a name of any bytes is valid text in a trace and in a graph", "[device][profiler]") {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "trace.json";
  const ChildResult child = run_child("child: a range with a strange name", {"FRIT_TRACE=" + path});
  INFO(child.output);
  CHECK(child.status == 0);
  const nlohmann::json events = nlohmann::json::parse(std::ifstream(path));
  CHECK(std::ranges::any_of(events, [](const nlohmann::json& event) {
    return event["name"] == "caf\uFFFD \uFFFD\uFFFD\uFFFD \u00e9\U0001F600 \"a\\n\" &lt;\n\uFFFD\uFFFD";
  }));
}

TEST_CASE("nvtx_enabled needs a request and CUDA", "[profiler]") {
  CHECK(nvtx_enabled(true, Device::cuda()));
  CHECK_FALSE(nvtx_enabled(false, Device::cuda()));
  CHECK_FALSE(nvtx_enabled(true, Device::cpu()));
}

#ifdef FRIT_NVTX_TOOL
TEST_CASE("an NVTX tool sees marks, ranges and labelled kernels", "[device][profiler]") {
  const std::string tool = std::filesystem::read_symlink("/proc/self/exe").parent_path() / FRIT_NVTX_TOOL;
  CHECK_THAT(
      run_child("child: a chain", {"NVTX_INJECTION64_PATH=" + tool}).output,
      Catch::Contains("mark start\npush say \"chain\"\npop\npush say \"chain\": multiply exp add\npop\n"));
}
#endif

TEST_CASE("phase timing is off until it is asked for", "[profiler]") {
  phase_buffer();
  phase_end("work", phase_start());
  phase_record("work", 1);
  PhaseLaps("work").lap("one");
  CHECK(phase_buffer().empty());
}

TEST_CASE("a phase records wall time and CPU time", "[profiler]") {
  const PhaseTiming timing;
  PhaseStart start = phase_start();
  start.wall_seconds -= 1000;
  phase_end("load", start);
  const std::vector<PhaseSample> samples = phase_buffer();
  REQUIRE(samples.size() == 2);
  CHECK(samples[0].name == "load");
  CHECK(samples[0].seconds >= 1000);
  CHECK(samples[1].name == "load.cpu");
  CHECK(samples[1].seconds < 1000);
  CHECK(phase_buffer().empty());

  PhaseLaps laps("step");
  laps.lap("forward");
  laps.skip();
  laps.lap("backward");
  CHECK(take_names() == Names{"step.forward", "step.forward.cpu", "step.backward", "step.backward.cpu"});
}

TEST_CASE("the phase buffer is bounded and thread-safe", "[profiler]") {
  const PhaseTiming timing;
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([] {
        for (int k = 0; k < 20'000; ++k) phase_record("sample", k);
      });
    }
  }
  phase_record("last", 0);
  const Names names = take_names();
  CHECK(names.size() == 65'536);
  CHECK(names.back() == "last");
}

TEST_CASE("the server times its own stages", "[device][profiler]") {
  const Tensor x = vector({1});
  client().clear_caches();
  const PhaseTiming timing;
  (x + 1).read();
  CHECK_THAT(take_names(), Catch::Contains(Names{"server.lookup", "server.plan", "server.compile",
                                                 "server.bind", "server.launch.cpu"}));
}

}  // namespace frit::test
