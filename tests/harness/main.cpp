#define CATCH_CONFIG_RUNNER
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>

#include "tests/harness/harness.h"
#include "tests/harness/thinning.h"

namespace frit::test {
namespace {

constexpr int skipped = 77;  // CTest's SKIP_RETURN_CODE

Device chosen_device;
bool run_full = false;
int one_case_in = 1;

/// Whether a tag asks for something that this run lacks.
bool is_unmet(const std::string& tag) {
  if (tag == "needs-accelerator") return chosen_device.type == DeviceType::cpu;
  if (tag == "needs-cuda") return chosen_device.type != DeviceType::cuda;
  return tag == "needs-wide-vectors" && device_properties(Device::cpu()).vector_lanes == 4;
}

/// Reports the cases that cannot run here, and leaves them out: Catch2 could only count them as passed.
/// Returns whether that leaves nothing to run.
bool skip_unmet_cases(Catch::Session& session) {
  const Catch::Config& config = session.config();
  const auto cases = Catch::filterTests(Catch::getAllTestCasesSorted(config), config.testSpec(), config);
  std::string exclusions;
  std::size_t left = cases.size();
  for (const Catch::TestCase& each : cases) {
    const auto tag = std::ranges::find_if(each.tags, is_unmet);
    if (tag == each.tags.end()) continue;
    std::cout << "skipped: " << each.name << " [" << *tag << "]\n";
    if (exclusions.find(*tag) == std::string::npos) exclusions += "~[" + *tag + "]";
    --left;
  }
  if (exclusions.empty()) return false;
  if (!config.hasTestFilters()) exclusions += "~[.]";  // Only the lack of a filter kept the hidden ones out.
  // A comma starts another filter, and the exclusions belong in each.
  Catch::ConfigData data = session.configData();
  for (std::string& filters : data.testsOrTags) Catch::replaceInPlace(filters, "],", "]" + exclusions + ",");
  data.testsOrTags.push_back(exclusions);
  session.useConfigData(data);
  return left == 0;
}

int run(int argc, char** argv) {
  // Tests count compiles, so they must not find another run's kernels.
  setenv("FRIT_KERNEL_CACHE", "0", 0);
  Catch::Session session;
  std::string device_name = "cpu";
  session.cli(session.cli() | Catch::clara::Opt(device_name, "device")["--device"]("the device to test") |
              Catch::clara::Opt(run_full)["--full"]("run the big matrices whole") |
              Catch::clara::Opt(one_case_in, "N")["--thin"]("run one in N of their usual cases"));
  if (const int status = session.applyCommandLine(argc, argv); status != 0) return status;
  if (one_case_in < 1) throw std::invalid_argument("--thin takes a number from 1 up");
  for (const DeviceType type : all_device_types) {
    if (device_name == name_of(type) && !unavailable_reason(type).empty()) {
      std::cout << "skipped: " << unavailable_reason(type) << '\n';
      return skipped;
    }
  }
  chosen_device = Device::parse(device_name);
  if (skip_unmet_cases(session)) return skipped;
  return session.run() == 0 ? 0 : 1;
}

}  // namespace

Device device() { return chosen_device; }
bool full() { return run_full; }
int thinning() { return one_case_in; }

}  // namespace frit::test

int main(int argc, char** argv) {
  try {
    return frit::test::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
