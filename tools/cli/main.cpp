#include <iostream>
#include <string>

#include <CLI/CLI.hpp>

#include "examples/program.h"
#include "tools/cli/commands.h"

namespace frit::cli {
namespace {

int run(int argc, char** argv) {
  CLI::App app("Shows what the Frit tensor runtime does", "frit");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();

  std::string workload = "gelu";
  std::string device = "cpu";
  CLI::App& demo = *app.add_subcommand("demo", "Time a workload, unfused and fused");
  demo.add_option("WORKLOAD", workload, "One of frit-bench's workloads");
  demo.add_option("--device", device, "cpu, cuda, cuda:1 or gpu");
  demo.callback([&] { show_demo(bench::find_workload(workload), Device::parse(device)); });

  bool dot = false;
  CLI::App& explain = *app.add_subcommand("explain", "Show a workload's kernels, and why fusion stopped");
  explain.add_option("WORKLOAD", workload, "One of frit-bench's workloads")->required();
  explain.add_option("--device", device, "cpu, cuda, cuda:1 or gpu");
  explain.add_flag("--dot", dot, "Print a Graphviz graph");
  explain.callback([&] { show_plans(bench::find_workload(workload), Device::parse(device), dot); });

  bool json = false;
  CLI::App& devices = *app.add_subcommand("devices", "List the devices, and why a back end is unavailable");
  devices.add_flag("--json", json, "Print JSON");
  devices.callback([&] { show_devices(json); });

  CLI11_PARSE(app, argc, argv);
  return 0;
}

}  // namespace
}  // namespace frit::cli

int main(int argc, char** argv) {
  return frit::program::run("frit", [&] { return frit::cli::run(argc, argv); });
}
