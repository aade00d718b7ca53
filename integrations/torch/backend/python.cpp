// What the Python package calls, as `torch.ops.frit`. So the library needs no header or ABI of Python.

#include <deque>

#include <ATen/ops/empty.h>
#include <frit/graph_config.h>
#include <torch/custom_class.h>
#include <torch/library.h>
#include <torch_frit/torch_frit.h>

#include "allocation.h"
#include "call.h"
#include "devices.h"
#include "events.h"
#include "generator.h"
#include "graphs.h"
#include "interpreter.h"
#include "labels.h"
#include "registration.h"
#include "sharing.h"

namespace torch_frit {
namespace {

using Counters = c10::Dict<std::string, std::int64_t>;

template <class Entries = std::initializer_list<std::pair<const char*, std::int64_t>>>
Counters counters_from(const Entries& entries) {
  Counters counters;
  for (const auto& [name, value] : entries) counters.insert(name, value);
  return counters;
}

frit::Device hardware_at(std::int64_t index) {
  return hardware_of(device(static_cast<c10::DeviceIndex>(index)));
}

Counters stats(std::int64_t index) {
  const frit::Stats all = frit::stats(hardware_at(index));
  return counters_from({{"ops", all.ops},
                        {"kernels_launched", all.kernels_launched},
                        {"compiles", all.compiles},
                        {"plan_hits", all.plan_hits},
                        {"plan_misses", all.plan_misses},
                        {"graph_captures", all.graph_captures},
                        {"graph_replays", all.graph_replays}});
}

Counters memory_stats(std::int64_t index) {
  const frit::AllocatorStats all = frit::allocator_stats(hardware_at(index));
  return counters_from({{"num_allocs", all.num_allocs},
                        {"bytes_in_use", all.bytes_in_use},
                        {"peak_bytes_in_use", all.peak_bytes_in_use},
                        {"largest_alloc_size", all.largest_alloc_size},
                        {"bytes_limit", all.bytes_limit},
                        {"bytes_reserved", all.bytes_reserved},
                        {"peak_bytes_reserved", all.peak_bytes_reserved},
                        {"bytes_reservable_limit", all.bytes_reservable_limit},
                        {"largest_free_block_bytes", all.largest_free_block_bytes},
                        {"pool_bytes", all.pool_bytes},
                        {"peak_pool_bytes", all.peak_pool_bytes},
                        {"num_refusals", all.num_refusals}});
}

std::tuple<std::string, std::string, Counters> device_properties(std::int64_t index) {
  const frit::DeviceProperties all = frit::device_properties(hardware_at(index));
  return {all.name, all.architecture,
          counters_from({{"total_memory", all.memory_bytes},
                         {"multi_processor_count", all.compute_units},
                         {"warp_size", all.vector_lanes},
                         {"L2_cache_size", all.l2_cache_bytes}})};
}

/// An update that reads a failed gradient would fail the weights. So after a step that has held more than any
/// before it, this waits, and throws if there was no room.
void require_room_for_gradients() {
  static std::array<std::atomic<std::int64_t>, std::numeric_limits<c10::DeviceIndex>::max() + 1>
      known_refusals;
  if (!Allocation::has_new_record()) return;
  for (const c10::Device device : started_devices()) {
    if (is_capturing(current_stream(), device)) continue;
    const c10::Stream stream(c10::Stream::UNSAFE, device, current_stream().id);
    Event(stream).wait();
    const std::int64_t refusals = frit::allocator_stats(hardware_of(device)).num_refusals;
    if (known_refusals[device.index()].exchange(refusals) != refusals) wait_for(stream);
  }
}

class Explanation final : public torch::CustomClassHolder {
 public:
  /// As text, and as a Graphviz graph.
  std::tuple<std::string, std::string> finish() {
    std::vector<frit::PlanExplanation> all;
    for (const auto& plans : std::exchange(watch_, nullptr)->finish())
      all.insert(all.end(), plans.begin(), plans.end());
    std::string text;
    for (const frit::PlanExplanation& plan : all) text += to_string(plan);
    return {text, to_dot(all)};
  }

 private:
  std::unique_ptr<Watch> watch_ = std::make_unique<Watch>();
};

std::deque<frit::ModuleScope>& module_scopes() {
  thread_local std::deque<frit::ModuleScope> scopes;
  return scopes;
}

using GraphConfig = std::tuple<std::int64_t, std::vector<std::string>, bool, std::int64_t, std::int64_t>;

GraphConfig graph_config() {
  const frit::GraphConfig config = frit::graph_config();
  return {static_cast<std::int64_t>(config.mode), graph_module_names(config), config.strict,
          config.max_graphs, config.max_bytes};
}

void set_graph_config(std::int64_t mode, std::vector<std::string> modules, bool strict,
                      std::int64_t max_graphs, std::int64_t max_bytes) {
  frit::set_graph_config(
      {static_cast<frit::GraphMode>(mode), std::move(modules), {}, strict, max_graphs, max_bytes});
}

/// `backward` returns before the device's autograd thread has dropped its task, which holds Python objects.
/// If the interpreter is exiting by then, the process aborts. This task holds none, and comes after the
/// others.
void wait_for_autograd() {
  const c10::InferenceMode differentiable(false);
  for (const c10::Device device : started_devices()) {
    at::empty({0}, device).set_requires_grad(true).backward(at::empty({0}, device));
  }
}

}  // namespace

TORCH_LIBRARY(frit, library) {
  library.def("initialize", [] { return register_everything(); })
      .def("device_count", [] { return std::int64_t{device_count()}; })
      .def("hardware", [](std::int64_t index) { return frit::to_string(hardware_at(index)); })
      .def("default_generator",
           [](std::int64_t index) { return default_generator(static_cast<c10::DeviceIndex>(index)); })
      .def("mark_iteration", mark_iteration)
      .def("trim_memory", [](std::int64_t index) { frit::trim_memory(hardware_at(index)); })
      .def("set_bytes_limit",
           [](std::int64_t index, std::int64_t bytes) {
             frit::set_bytes_limit(hardware_at(index), bytes);
             Allocation::forget_record();
           })
      .def("device_properties", device_properties)
      .def("require_room_for_gradients", require_room_for_gradients)
      .def("own_stream", [] { return std::int64_t{own_stream().id}; })
      .def("is_capturing", [] { return is_capturing(current_stream(), device_type); })
      .def("blocks_launches", blocks_launches)
      .def("new_pool_number", new_pool_number)
      .def("graph_config", graph_config)
      .def("set_graph_config", set_graph_config)
      .def("open_module_scope", [](const std::string& name) { module_scopes().emplace_back(name); })
      .def("close_module_scope", [] { module_scopes().pop_back(); })
      .def("stats", stats)
      .def("memory_stats", memory_stats)
      .def("fallback_counts", [] { return counters_from(fallback_counts()); })
      .def("make_waits_suit_python", make_waits_suit_python)
      .def("wait_for_autograd", wait_for_autograd)
      .def("lend", lend)
      .def("adopt", adopt);
  library.class_<Explanation>("Explanation").def(torch::init<>()).def("finish", &Explanation::finish);
}

}  // namespace torch_frit
