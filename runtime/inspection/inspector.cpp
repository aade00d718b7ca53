#include "runtime/inspection/inspector.h"

#include <algorithm>
#include <cstdio>

#include <fmt/ranges.h>

#include "runtime/inspection/description.h"
#include "runtime/inspection/verifier.h"
#include "support/clock.h"
#include "support/log.h"
#include "support/nvtx.h"
#include "support/settings.h"
#include "support/trace.h"

namespace frit::runtime {
namespace {

/// A kernel's name on a timeline, as `attention: reduce_max exp divide`.
std::string title_of(const KernelExplanation& kernel, const ir::Window& window) {
  std::vector<std::string_view> names;
  for (const int op : kernel.ops) {
    const std::string_view name = window.ops[op].info().name;
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return fmt::format("{}{}{}", kernel.label, kernel.label.empty() ? "" : ": ", fmt::join(names, " "));
}

std::vector<std::string> op_texts(const KernelExplanation& kernel, const PlanExplanation& plan) {
  std::vector<std::string> texts;
  for (const int op : kernel.ops) texts.push_back(plan.ops[op]);
  return texts;
}

void add_time(CostAnalysis& cost, double seconds) {
  cost.measured_seconds += seconds;
  cost.utilization = cost.measured_seconds > 0 ? cost.optimal_seconds / cost.measured_seconds : 0;
}

}  // namespace

Inspector::Inspector(Device device, devices::Backend& backend)
    : device_(device),
      backend_(backend),
      prints_plans_(flag_setting("FRIT_EXPLAIN").value_or(false)),
      verifies_(flag_setting("FRIT_VERIFY").value_or(false)) {}

bool Inspector::measures(bool prints) const {
  const auto is_held = [](const auto& collection) { return !collection.expired(); };
  return prints || std::ranges::any_of(collections_, is_held) || Trace::get() != nullptr;
}

bool Inspector::wants(const BoundPlan& run) const {
  return verifies_ || measures(prints_plans_ && run.is_first_run) ||
         (!run.batch.ranges.empty() && nvtx::has_tool());
}

void Inspector::time_kernel(PlanExplanation& plan, int number, std::string_view title,
                            const streams::StreamIdentity& stream, const std::function<void()>& launch) {
  backend_.wait_for_all();
  const double start = wall_seconds();
  launch();
  backend_.wait_for_all();
  const double end = wall_seconds();
  add_time(plan.kernels[number].cost, end - start);
  add_time(plan.cost, end - start);
  plan.kernels[number].start_seconds = start;
  plan.stream = stream.name;
  if (Trace* const trace = Trace::get()) {
    trace->span(fmt::format("{} stream {}", to_string(device_), stream.name), title, start, end,
                op_texts(plan.kernels[number], plan));
  }
}

void Inspector::show(const PlanExplanation& plan, bool prints) {
  if (prints) std::fputs(to_string(plan).c_str(), stderr);
  std::erase_if(collections_, [&](const auto& collection) {
    const auto plans = collection.lock();
    if (plans) plans->push_back(plan);
    return !plans;
  });
}

void Inspector::run_custom_op(const std::function<PlanExplanation()>& describe,
                              const streams::StreamIdentity& stream, const std::function<void()>& call) {
  if (!measures(prints_plans_)) return call();
  PlanExplanation plan = describe();
  time_kernel(plan, 0, plan.ops[0], stream, call);
  show(plan, prints_plans_ && printed_custom_ops_.insert(plan.ops[0]).second);
}

void Inspector::run(const BoundPlan& run) {
  PlanExplanation plan = describe(run.plan, run.registers, run.window, run.batch, backend_.properties());
  const bool prints = prints_plans_ && run.is_first_run;
  std::optional<Verifier> verifier;
  if (verifies_) verifier.emplace(run, backend_);

  for (int i = 0; i < std::ssize(plan.kernels); ++i) {
    const std::string title = title_of(plan.kernels[i], run.window);
    const auto launch = [&] {
      const nvtx::Scope scope(title);
      backend_.run(run.rail, run.launches.subspan(i, 1));
    };
    // An NVTX tool has its own clock, and should see the kernels as close together as they would be.
    if (measures(prints)) {
      time_kernel(plan, i, title, *run.batch.stream, launch);
    } else {
      launch();
    }
    if (verifier) verifier->keep_results(i);
  }

  if (const auto difference = verifier ? verifier->first_difference() : std::nullopt) {
    const KernelExplanation& kernel = plan.kernels[difference->launch];
    log_message(LogLevel::error, "FRIT_VERIFY: kernel {} ({}) on {} differs: {}. Its ops:\n  {}",
                difference->launch, title_of(kernel, run.window), to_string(device_), difference->description,
                fmt::join(op_texts(kernel, plan), "\n  "));
  }
  show(plan, prints);
}

}  // namespace frit::runtime
