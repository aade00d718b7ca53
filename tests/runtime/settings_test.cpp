#include "support/settings.h"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <set>

#include <nlohmann/json.hpp>

#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Catch::Contains;

ChildResult run_chain(const std::vector<std::string>& environment) {
  return run_child("child: a chain", environment);
}

}  // namespace

TEST_CASE("child: a chain", "[.child]") {
  const Tensor x = vector({1, 2});
  const auto chain = [&] {
    const auto range = nvtx_range("say \"chain\"");
    return exp(x * 0) + x;
  };
  mark("start");
  const std::int64_t launched = kernels(chain);
  std::cout << "kernels: " << launched << ", limit: " << allocator_stats(device()).bytes_limit
            << ", phases: " << (phase_buffer().empty() ? "none" : "some") << '\n';
  const StreamGuard guard(Stream::named("second"));
  CHECK(values(chain()) == Values{2, 3});
}

TEST_CASE("settings accept what people type", "[settings]") {
  const auto set = [](const char* text) { return setenv("FRIT_TEST_SETTING", text, 1), "FRIT_TEST_SETTING"; };
  for (const char* text : {"1", "true", "ON", " Yes\t", "True\r\n"}) CHECK(flag_setting(set(text)) == true);
  for (const char* text : {"0", "FALSE", " off ", "no"}) CHECK(flag_setting(set(text)) == false);
  CHECK_FALSE(flag_setting(set("  ")).has_value());
  CHECK(bytes_setting(set("4096")) == 4096);
  CHECK(bytes_setting(set(" 64m ")) == 64 << 20);
  CHECK(bytes_setting(set("1.5 GiB")) == 3 << 29);
  for (const char* text : {"-1", "lots", "4 pages", "1e30", "nan", "1,5G"}) {
    CHECK_THROWS_WITH(bytes_setting(set(text)),
                      Contains("FRIT_TEST_SETTING") && Contains(text) && Contains("64M"));
  }
  unsetenv("FRIT_TEST_SETTING");
}

TEST_CASE("a bad setting is named, with what is valid", "[device][settings]") {
  const std::string variable = GENERATE("FRIT_FUSION", "FRIT_VERIFY", "FRIT_EXPLAIN", "FRIT_PHASE_TIMING",
                                        "FRIT_KERNEL_CACHE", "FRIT_PACK_WEIGHTS");
  const ChildResult child = run_chain({variable + "=maybe"});
  CHECK(child.status == 1);
  CHECK_THAT(child.output, Contains(variable + ": 'maybe' is not valid; use one of 1, true, on,"));
}

TEST_CASE("settings reach the client", "[device][settings]") {
  CHECK_THAT(run_chain({}).output, Contains("kernels: 1,") && Contains("phases: none") && !Contains("plan:"));
  CHECK_THAT(run_chain({"FRIT_FUSION= Off", "FRIT_BYTES_LIMIT=2MiB", "FRIT_PHASE_TIMING=1"}).output,
             Contains("kernels: 3, limit: 2097152, phases: some"));
  CHECK_THAT(run_chain({"FRIT_EXPLAIN=1"}).output,
             Contains("plan: 3 ops in 1 kernels") && Contains("fusion stops here"));
}

TEST_CASE("FRIT_TRACE writes a timeline", "[device][settings]") {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "trace.json";
  REQUIRE(run_chain({"FRIT_TRACE=" + path}).status == 0);
  std::map<int, std::string> tracks;
  std::set<std::string> seen;
  for (const nlohmann::json& event : nlohmann::json::parse(std::ifstream(path))) {
    if (event["name"] == "thread_name") tracks[event["tid"]] = event["args"]["name"];
    if (event["ph"] == "M") continue;
    const std::string& track = tracks.at(event["tid"]);
    seen.insert(track.substr(0, track.find(" on thread")) + " | " + event["name"].get<std::string>());
    if (track.ends_with("stream main")) CHECK(event["args"]["details"][1] == "t2: f32[2] = exp(t1: f32[2])");
  }
  const std::string here = to_string(device());
  CHECK(seen == std::set<std::string>{here + " server | lookup", here + " server | plan",
                                      here + " server | compile", here + " server | bind",
                                      here + " server | launch",
                                      here + " stream main | say \"chain\": multiply exp add",
                                      here + " stream second | say \"chain\": multiply exp add",
                                      "compiles | compile map", "ranges | start", "ranges | say \"chain\""});
  CHECK_THAT(run_chain({"FRIT_TRACE=/no/such/folder.json"}).output, Contains("FRIT_TRACE: cannot write"));
}

TEST_CASE("child: sound kernels", "[.child]") {
  const Tensor x = sample({9, 40});
  slice(x, 0, 2, 5) += softmax(matmul(slice(x, 0, 0, 3), sample({40, 40})));
  const Tensor y = gather(layer_norm(x), 1, sample_indices({9, 3}, 40));
  CHECK(y.read().shape == Dims{9, 3});
}

TEST_CASE("child: a sum that loses its small terms", "[.child]") {
  const Tensor x = vector({1e8, 1, 1, -1e8});
  const Tensor y = cumsum(expand(sum(x), {3}), 0);
  CHECK(y.read().shape == Dims{3});
}

TEST_CASE("FRIT_VERIFY names the first kernel that differs", "[device][settings]") {
  const ChildResult sound = run_child("child: sound kernels", {"FRIT_VERIFY=1"});
  CHECK(sound.status == 0);
  CHECK_THAT(sound.output, !Contains("FRIT_VERIFY"));
  const std::string report = run_child("child: a sum that loses its small terms", {"FRIT_VERIFY=1"}).output;
  CHECK_THAT(report, Contains("FRIT_VERIFY: kernel 0 (reduce_sum)") &&
                         Contains("but the reference gives 2") &&
                         Contains("= reduce_sum(t0: f32[4], axes [0])") && !Contains("scan_sum"));
}

TEST_CASE("child: errors at two log levels", "[.child]") {
  for (const double small : {1.0, 2.0}) {
    CHECK(sum(vector({1e8, small, small, -1e8})).read().shape.empty());
    set_log_level("Error");
  }
}

TEST_CASE("the log level starts from its setting and changes at any time", "[settings]") {
  const auto output = [](const std::string& level) {
    return run_child("child: errors at two log levels", {"FRIT_VERIFY=1", "FRIT_LOG_LEVEL=" + level}).output;
  };
  CHECK_THAT(output(" FATAL "), !Contains("gives 2") && Contains("gives 4"));
  CHECK_THAT(output("2"), Contains("gives 2"));
  CHECK_THAT(output("loud"), Contains("FRIT_LOG_LEVEL: 'loud' is not valid") && Contains("gives 2"));
  CHECK_THAT(run_chain({"FRIT_LOG_LEVEL=loud"}).output, Contains("FRIT_LOG_LEVEL: 'loud' is not valid"));
  CHECK_THROWS_WITH(set_log_level(4),
                    Contains("set_log_level: '4' is not valid; use one of 0, info, 1, warning"));
}

}  // namespace frit::test
