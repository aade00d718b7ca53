#include "labels.h"

#include <algorithm>
#include <atomic>

#include <ATen/record_function.h>
#include <frit/profiler.h>

#include "devices.h"
#include "interpreter.h"

namespace torch_frit {
namespace {

constexpr std::string_view op_prefix = "aten::";
constexpr char call_prefix = '#';

std::atomic<int> watches = 0;

torch::jit::Stack call_unprofiled(const char* name, torch::jit::Stack arguments = {}) {
  const at::DisableRecordFunctionGuard unprofiled;
  return call_python(name, std::move(arguments));
}

void count_watch(int change) { call_unprofiled("frit_python::set_watched", {(watches += change) > 0}); }

std::string current_module() {
  const torch::jit::Stack results = call_unprofiled("frit_python::current_module");
  return results.empty() ? "" : results[0].toStringRef();
}

}  // namespace

// A device that has not been used yet would be started only to be watched.
Watch::Watch() {
  client_of();
  collectors_.resize(all_hardware().size());
  for (const c10::Device device : started_devices())
    collectors_[device.index()] = std::make_unique<frit::PlanCollector>(client_of(device).device());
  count_watch(1);
}

Watch::~Watch() {
  if (!collectors_.empty()) --watches;
}

std::vector<std::vector<frit::PlanExplanation>> Watch::finish() {
  std::vector<std::vector<frit::PlanExplanation>> plans;
  for (const auto& collector : collectors_)
    plans.push_back(collector ? collector->finish() : std::vector<frit::PlanExplanation>());
  collectors_.clear();
  count_watch(-1);
  return plans;
}

std::vector<std::uint64_t>& open_calls() {
  thread_local std::vector<std::uint64_t> calls;
  return calls;
}

CallLabel::CallLabel(std::string_view op, bool is_needed) {
  const auto open = [&](std::string_view name) {
    frit::range_push(name);
    ++ranges_;
  };
  if (watches.load(std::memory_order_relaxed) == 0) {
    if (is_needed) open(op);
    return;
  }
  if (const std::string module = current_module(); !module.empty()) open(module);
  open(std::string(op_prefix).append(op));
  if (!open_calls().empty()) open(call_prefix + std::to_string(open_calls().back()));
}

CallLabel::~CallLabel() {
  for (; ranges_ > 0; --ranges_) frit::range_pop();
}

Source Source::of(const std::vector<std::string>& ranges) {
  const auto op =
      std::ranges::find_if(ranges, [](const std::string& name) { return name.starts_with(op_prefix); });
  if (op == ranges.end()) return {};
  const bool has_call = op + 1 != ranges.end() && op[1].starts_with(call_prefix);
  return {*op, op != ranges.begin() ? op[-1] : "", has_call ? std::stoull(op[1].substr(1)) : 0};
}

}  // namespace torch_frit
