#include "runtime/inspection/inspector.h"

#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "ir/print.h"
#include "runtime/inspection/cost_analysis.h"
#include "runtime/inspection/verifier.h"
#include "support/clock.h"
#include "support/log.h"
#include "support/nvtx.h"
#include "support/settings.h"
#include "support/trace.h"

namespace frit::runtime {
namespace {

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

std::string label_of(const BoundPlan& run, const std::vector<int>& ops) {
  std::vector<std::string_view> paths;
  for (const int op : ops) {
    if (const Range* range = run.batch.range_of(run.window.number_of(op))) {
      add_once<std::string_view>(paths, range->path);
    }
  }
  return fmt::format("{}", fmt::join(paths, ", "));
}

/// A kernel's name on a timeline, as `attention: reduce_max exp divide`.
std::string title_of(const KernelExplanation& kernel, const ir::Window& window) {
  std::vector<std::string_view> names;
  for (const int op : kernel.ops) add_once(names, window.ops[op].info().name);
  return fmt::format("{}{}{}", kernel.label, kernel.label.empty() ? "" : ": ", fmt::join(names, " "));
}

std::vector<std::string> op_texts(const KernelExplanation& kernel, const PlanExplanation& plan) {
  std::vector<std::string> texts;
  for (const int op : kernel.ops) texts.push_back(plan.ops[op]);
  return texts;
}

void set_measured(CostAnalysis& cost, double seconds) {
  cost.measured_seconds = seconds;
  cost.utilization = seconds > 0 ? cost.optimal_seconds / seconds : 0;
}

void add_cost(CostAnalysis& total, const CostAnalysis& part) {
  total.flops += part.flops;
  total.transcendentals += part.transcendentals;
  total.bytes_accessed += part.bytes_accessed;
  total.operand_bytes.insert(total.operand_bytes.end(), part.operand_bytes.begin(), part.operand_bytes.end());
  total.output_bytes += part.output_bytes;
  total.optimal_seconds += part.optimal_seconds;
  set_measured(total, total.measured_seconds + part.measured_seconds);
}

}  // namespace

Inspector::Inspector(Device device, devices::Backend& backend)
    : device_(device),
      backend_(backend),
      prints_plans_(flag_setting("FRIT_EXPLAIN").value_or(false)),
      verifies_(flag_setting("FRIT_VERIFY").value_or(false)) {}

bool Inspector::wants(const BoundPlan& run) const {
  return verifies_ || !collections_.empty() || (prints_plans_ && run.is_first_run) ||
         Trace::get() != nullptr || (!run.batch.ranges.empty() && nvtx::has_tool());
}

PlanExplanation Inspector::describe(const BoundPlan& run) const {
  PlanExplanation plan;
  for (int op = 0; op < run.window.op_count(); ++op) plan.ops.push_back(ir::op_text(run.window, op));
  for (std::size_t i = 0; i < run.launches.size(); ++i) {
    const fusion::Plan::Launch& launch = run.plan.launches[i];
    const ir::Kernel& kernel = run.plan.kernels[launch.kernel];
    const auto extents = run.launches[i].arguments.begin();
    plan.kernels.push_back({.form = std::string(name_of(kernel.form)),
                            .parallel_extents = {extents, extents + kernel.outer_rank},
                            .inner_extents = {extents + kernel.outer_rank, extents + kernel.rank()},
                            .ops = launch.ops,
                            .after = launch.after,
                            .label = label_of(run, launch.ops),
                            .reason = std::string(launch.reason),
                            .code = to_string(kernel),
                            .band_length = launch.band.length,
                            .cost = analyze_cost(run.plan, launch, run.registers, backend_.properties()),
                            .parts = launch.parts});
  }
  return plan;
}

void Inspector::run(const BoundPlan& run) {
  PlanExplanation plan = describe(run);
  Trace* const trace = Trace::get();
  const bool prints = prints_plans_ && run.is_first_run;
  // An NVTX tool has its own clock, and should see the kernels as close together as they would be.
  const bool measures = trace != nullptr || prints || !collections_.empty();
  std::optional<Verifier> verifier;
  if (verifies_) verifier.emplace(run, backend_);
  if (measures) backend_.wait_for_all();

  for (int i = 0; i < std::ssize(plan.kernels); ++i) {
    KernelExplanation& kernel = plan.kernels[i];
    const std::string title = title_of(kernel, run.window);
    const double start = wall_seconds();
    {
      const nvtx::Scope scope(title);
      backend_.run(run.rail, run.launches.subspan(i, 1));
    }
    if (measures) backend_.wait_for_all();
    const double end = wall_seconds();
    set_measured(kernel.cost, end - start);
    add_cost(plan.cost, kernel.cost);
    if (trace != nullptr) {
      trace->span(fmt::format("{} stream {}", to_string(device_), run.batch.stream->name), title, start, end,
                  op_texts(kernel, plan));
    }
    if (verifier) verifier->keep_results(i);
  }

  if (const auto difference = verifier ? verifier->first_difference() : std::nullopt) {
    const KernelExplanation& kernel = plan.kernels[difference->launch];
    log_message(LogLevel::error, "FRIT_VERIFY: kernel {} ({}) on {} differs: {}. Its ops:\n  {}",
                difference->launch, title_of(kernel, run.window), to_string(device_), difference->description,
                fmt::join(op_texts(kernel, plan), "\n  "));
  }
  if (prints) std::fputs(to_string(plan).c_str(), stderr);
  for (std::vector<PlanExplanation>& collection : collections_) collection.push_back(plan);
}

std::vector<PlanExplanation> Inspector::stop_collecting(Collection collection) {
  std::vector<PlanExplanation> plans = std::move(*collection);
  collections_.erase(collection);
  return plans;
}

}  // namespace frit::runtime
