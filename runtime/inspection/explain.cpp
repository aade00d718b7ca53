#include <fmt/ranges.h>
#include <frit/client.h>
#include <frit/explain.h>

#include "runtime/server.h"
#include "support/text.h"

namespace frit {
namespace {

std::string heading(const KernelExplanation& kernel, std::size_t number) {
  std::string text = fmt::format("kernel {}: {}", number, kernel.form);
  if (!kernel.code.empty()) text += fmt::format(" [{}]", fmt::join(kernel.parallel_extents, ","));
  if (!kernel.inner_extents.empty()) text += fmt::format(" over [{}]", fmt::join(kernel.inner_extents, ","));
  if (kernel.parts > 1) text += fmt::format(" and {} more parts", kernel.parts - 1);
  return kernel.label.empty() ? text : fmt::format("{} in {}", text, kernel.label);
}

std::string work_text(const CostAnalysis& cost) {
  const auto amount = [](std::int64_t count, std::string_view unit) {
    return with_unit(static_cast<double>(count), unit);
  };
  std::string text = amount(cost.flops, "flop");
  if (cost.transcendentals > 0) text += fmt::format(", {} transcendentals", cost.transcendentals);
  return fmt::format("{}, {} read, {} written", text, amount(cost.bytes_accessed - cost.output_bytes, "B"),
                     amount(cost.output_bytes, "B"));
}

std::string time_text(const CostAnalysis& cost) {
  if (cost.measured_seconds == 0) return with_unit(cost.optimal_seconds, "s") + " at best";
  return fmt::format("{} against {} at best ({:.0f}%)", with_unit(cost.measured_seconds, "s"),
                     with_unit(cost.optimal_seconds, "s"), 100 * cost.utilization);
}

/// One left-aligned line of a Graphviz label.
std::string dot_line(std::string_view text) {
  std::string line;
  for (const char c : as_utf8(text)) {
    if (c == '"' || c == '\\') line += '\\';
    // Graphviz reads HTML entities in any label, and has no escape for a control character.
    line += c == '&' ? "&amp;" : std::string(1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
  }
  return line + "\\l";
}

}  // namespace

PlanCollector::PlanCollector(Device device)
    : device_(device), plans_(std::make_shared<std::vector<PlanExplanation>>()) {
  const GlobalFusionClient client(device);
  client.wait_for_all_streams();
  client.run([&] { detail::FusionServer::of(device).plans().inspector().collect_into(plans_); }).value();
}

PlanCollector::~PlanCollector() = default;

std::vector<PlanExplanation> PlanCollector::finish() {
  if (!plans_) return {};
  const GlobalFusionClient client(device_);
  client.wait_for_all_streams();
  return client.run([&] { return std::move(*std::exchange(plans_, nullptr)); }).value();
}

std::vector<PlanExplanation> explain(Device device, const std::function<void()>& work) {
  const GlobalFusionClient client(device);
  client.sync_all();
  PlanCollector collector(device);
  work();
  client.sync_all();
  return collector.finish();
}

std::vector<PlanExplanation> explain_queued(Device device, Stream stream) {
  detail::FusionServer& server = detail::FusionServer::of(device);
  streams::Queue& queue = server.queues().queue_of(stream);
  std::unique_lock lock(queue.mutex);
  streams::Batch batch = queue.window.snapshot();
  lock.unlock();
  batch.mode = server.queues().mode();
  std::vector<PlanExplanation> plans;
  server.finish([&](const streams::Batch&) { plans = server.plans().explain(batch); });
  return plans;
}

std::string to_string(const PlanExplanation& plan) {
  std::string text = fmt::format("plan: {} ops in {} kernels; {}; {}\n", plan.ops.size(), plan.kernels.size(),
                                 work_text(plan.cost), time_text(plan.cost));
  for (std::size_t number = 0; number < plan.kernels.size(); ++number) {
    const KernelExplanation& kernel = plan.kernels[number];
    text += "  " + heading(kernel, number);
    if (!kernel.after.empty()) text += fmt::format(", after {}", fmt::join(kernel.after, " and "));
    if (kernel.band_length > 0) text += fmt::format(", first of a band of {}", kernel.band_length);
    for (const int op : kernel.ops) text += "\n      " + plan.ops[op];
    text += fmt::format("\n    cost: {}; {}\n    fusion stops here: {}\n", work_text(kernel.cost),
                        time_text(kernel.cost), kernel.reason);
  }
  return text;
}

std::string to_dot(const std::vector<PlanExplanation>& plans) {
  std::string text =
      "digraph frit {\n  node [shape=box, style=\"rounded,filled\", fillcolor=\"#f4f6fa\", "
      "fontname=monospace, fontsize=10];\n";
  for (std::size_t plan = 0; plan < plans.size(); ++plan) {
    for (std::size_t number = 0; number < plans[plan].kernels.size(); ++number) {
      const KernelExplanation& kernel = plans[plan].kernels[number];
      std::string label = dot_line(heading(kernel, number));
      for (const int op : kernel.ops) label += dot_line("  " + plans[plan].ops[op]);
      label += dot_line(work_text(kernel.cost)) + dot_line("fusion stops here: " + kernel.reason);
      text += fmt::format("  p{}k{} [label=\"{}\"];\n", plan, number, label);
      for (const int earlier : kernel.after) {
        text += fmt::format("  p{0}k{1} -> p{0}k{2};\n", plan, earlier, number);
      }
    }
  }
  return text + "}\n";
}

}  // namespace frit
