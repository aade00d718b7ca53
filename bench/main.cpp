#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "bench/collectives.h"
#include "bench/graphs.h"
#include "bench/measure.h"
#include "bench/npy.h"
#include "bench/quantized.h"
#include "bench/queue.h"
#include "bench/report.h"
#include "bench/scaling.h"
#include "bench/streams.h"
#include "bench/stress/command.h"
#include "bench/transfers.h"
#include "examples/program.h"

namespace frit::bench {
namespace {

struct Options {
  std::string device = "cpu";
  bool small = false;
  bool json = false;
  bool related = false;
  Schedule schedule;
  std::vector<std::string> names;
  std::filesystem::path save_folder;
  stress::Options stress;
};

void save(const std::filesystem::path& folder, std::string_view role, const Tensors& tensors) {
  std::filesystem::create_directories(folder);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    save_npy(folder / fmt::format("{}{}.npy", role, i), tensors[i]);
  }
}

void run_workloads(const Options& options) {
  const Device device = Device::parse(options.device);
  std::vector<Workload> chosen;
  for (const std::string& name : options.names) chosen.push_back(find_workload(name));
  const std::span<const Workload> listed = options.related ? related_workloads() : all_workloads();
  if (chosen.empty()) chosen.assign(listed.begin(), listed.end());

  Report report(options.json);
  for (const Workload& workload : chosen) {
    const Tensors inputs =
        normal_inputs(options.small ? workload.small_shapes : workload.full_shapes(device), device);
    const Measurement result = measure(device, [&] { return workload.run(inputs); }, options.schedule);
    report.add(workload.name, result,
               worst_error(result.outputs, exact_outputs(workload, inputs, exact_mode(options.small))));
    if (!options.save_folder.empty()) {
      save(options.save_folder / workload.name, "input", inputs);
      save(options.save_folder / workload.name, "output", result.outputs);
    }
  }
  report.finish();
}

void run_quantized(const Options& options) {
  const Device device = Device::parse(options.device);
  Report report(options.json);
  for (const MatrixVectorProduct& product : matrix_vector_products(device, options.small)) {
    const Measurement result = measure(device, product.program, options.schedule);
    report.add(product.name, result, worst_error(result.outputs, product.exact));
  }
  report.finish();
}

void run_streams(const Options& options) {
  const Device device = Device::parse(options.device);
  const TwoChains chains(device, options.small);
  const Tensors exact = chains.exact();
  Report report(options.json);
  const auto time = [&](std::string_view name, Stream second) {
    const Measurement result =
        measure(device, [&] { return chains.run(Stream::current(), second); }, options.schedule);
    report.add(name, result, worst_error(result.outputs, exact));
  };
  time("one_stream", Stream::current());
  time("two_streams", Stream::named("second"));
  report.finish();
}

void run_graphs(const Options& options) {
  const GraphComparison graphs =
      compare_graphs(Device::parse(options.device), options.small, options.schedule);
  Report report(options.json);
  report.add("direct", graphs.direct, graphs.error);
  report.add("automatic", graphs.automatic, graphs.error);
  report.add("captured", graphs.captured, graphs.error);
  report.add("recorded", graphs.recorded, graphs.error);
  report.add_figure("automatic_speed_up", graphs.direct.median_ms / graphs.automatic.median_ms);
  report.add_figure("captured_speed_up", graphs.direct.median_ms / graphs.captured.median_ms);
  report.add_figure("graphs", graphs.graph_count);
  report.add_figure("separate_pool_bytes", graphs.separate_pool_bytes);
  report.add_figure("shared_pool_bytes", graphs.shared_pool_bytes);
  report.finish();
}

void run_queue(const Options& options) {
  Report report(options.json);
  const QueueFigures figures = measure_queue(Device::parse(options.device), options.schedule.seconds,
                                             [&](std::string_view activity) { report.announce(activity); });
  report.add_figure("register_ns", figures.register_ns);
  report.add_figure("end_to_end_ns", figures.end_to_end_ns);
  report.add_figure("read_us", figures.read_us);
  Report::Json rows;
  for (const QueueFigures::Contention& row : figures.contention) {
    rows.push_back({{"threads", row.threads},
                    {"streams", row.shares_stream ? "shared" : "separate"},
                    {"ops_per_second", row.ops_per_second},
                    {"p50_us", row.p50_us},
                    {"p99_us", row.p99_us}});
  }
  report.add_table("throughput", rows);
  report.finish();
}

void run_scaling(const Options& options) {
  Report::Json rows;
  for (const Growth& row : measure_growth(Device::parse(options.device), options.small, options.schedule)) {
    rows.push_back({{"name", row.name},
                    {"base_ms", row.base_ms},
                    {"tenfold_ms", row.tenfold_ms},
                    {"ratio", row.tenfold_ms / row.base_ms}});
  }
  Report report(options.json);
  report.add_table("growth", rows);
  report.finish();
}

void run_transfers(const Options& options) {
  Report::Json rows;
  const auto times = time_transfers(Device::parse(options.device), options.small, options.schedule);
  for (const auto& [name, median_ms] : times) {
    rows.push_back({{"name", name}, {"median_ms", median_ms}, {"ratio", median_ms / times[0].median_ms}});
  }
  Report report(options.json);
  report.add_table("transfers", rows);
  report.finish();
}

void run_collectives(const Options& options) {
  Report::Json rows;
  for (const AllReduceTimes& row :
       time_all_reduces(Device::parse(options.device), options.small, options.schedule)) {
    rows.push_back({{"name", row.name},
                    {"ranks", row.ranks},
                    {"calls", row.calls},
                    {"frit_ms", row.frit_ms},
                    {"mpi_ms", row.mpi_ms},
                    {"mpi_in_place_ms", row.mpi_in_place_ms},
                    {"ratio", row.frit_ms / row.mpi_ms}});
  }
  if (rows.empty()) return;
  Report report(options.json);
  report.add_table("all_reduce", rows);
  report.finish();
}

CLI::App& add_benchmark(CLI::App& app, const std::string& name, const std::string& description,
                        Options& options) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.option_defaults()->always_capture_default();
  command.add_option("--device", options.device, "cpu, cuda, cuda:1, xpu, rocm or gpu");
  command.add_flag("--small", options.small, "Use odd sizes of a few thousand elements");
  command.add_flag("--json", options.json, "Print JSON, not a table");
  command.add_option("--warmup", options.schedule.warmup, "Untimed iterations after the first")
      ->check(CLI::Range(0, 1'000'000));
  command.add_option("--iterations", options.schedule.iterations, "Time at least this many iterations")
      ->check(CLI::Range(1, 1'000'000));
  command.add_option("--seconds", options.schedule.seconds, "Time for at least this long")
      ->check(CLI::Range(0.0, 3600.0));
  return command;
}

void add_stress(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("stress", "Check random programs that many threads run at once");
  command.option_defaults()->always_capture_default();
  command.add_option("--device", options.device, "cpu, cuda, cuda:1, xpu, rocm or gpu");
  command.add_option("--seconds", options.stress.seconds, "Start new rounds for this long")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--threads", options.stress.threads, "Threads in each round")
      ->check(CLI::Range(1, 1024));
  command.add_option("--seed", options.stress.seed, "The seed of the first round");
  command.add_flag("--faults", options.stress.faults, "Fail allocations, compiles, launches and captures");
  command.add_flag("--json", options.json, "Print JSON, not a table");
  command.callback([&] {
    // So that tensors have somewhere to move.
    if (options.device.starts_with("cpu")) setenv("FRIT_CPU_DEVICES", "2", /*overwrite=*/0);
    options.stress.device = Device::parse(options.device);
    stress::run_and_print(options.stress, options.json);
  });
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Frit's benchmarks", "frit-bench");
  app.require_subcommand(1);

  CLI::App& workloads = add_benchmark(app, "workloads", "Time and check op-by-op programs", options);
  workloads.add_option("NAME", options.names, "The workloads to run; the twelve by default")->default_str("");
  workloads.add_option("--save", options.save_folder, "Write inputs and outputs under this folder, as .npy");
  workloads.add_flag("--related", options.related,
                     "Without names, run the related workloads and not the twelve");
  workloads.callback([&] { run_workloads(options); });
  add_benchmark(app, "quantized", "Time a matrix-vector product with f32, int8 and int4 weights", options)
      .callback([&] { run_quantized(options); });
  add_benchmark(app, "streams", "Time two independent chains on one stream and on two", options)
      .callback([&] { run_streams(options); });
  add_benchmark(app, "graphs", "Time 100 small kernels, launched one by one and replayed", options)
      .callback([&] { run_graphs(options); });
  add_benchmark(app, "queue", "Time registering and reading, from one thread and from many", options)
      .callback([&] { run_queue(options); });
  add_benchmark(app, "scaling", "Time programs at one size and at ten times that", options).callback([&] {
    run_scaling(options);
  });
  add_benchmark(app, "transfers", "Time uploads and reads beside memcpy", options).callback([&] {
    run_transfers(options);
  });
  add_benchmark(app, "collectives", "Time all-reduces beside bare MPI, in two processes", options)
      .callback([&] {
        ensure_two_processes(argv);
        run_collectives(options);
      });
  add_stress(app, options);

  // `first_ms` is to include compiling, whatever an earlier process has left on disk.
  setenv("FRIT_KERNEL_CACHE", "0", /*overwrite=*/1);
  CLI11_PARSE(app, argc, argv);
  return 0;
}

}  // namespace
}  // namespace frit::bench

int main(int argc, char** argv) {
  return frit::program::run("frit-bench", [&] { return frit::bench::run(argc, argv); });
}
