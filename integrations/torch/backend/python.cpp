// What the Python package calls, as `torch.ops.frit`. So the library needs no header or ABI of Python.

#include <ATen/ops/empty.h>
#include <torch/library.h>
#include <torch_frit/torch_frit.h>

#include "devices.h"
#include "generator.h"
#include "interpreter.h"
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
                        {"peak_pool_bytes", all.peak_pool_bytes}});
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
      .def("stats", stats)
      .def("memory_stats", memory_stats)
      .def("fallback_counts", [] { return counters_from(fallback_counts()); })
      .def("make_waits_suit_python", make_waits_suit_python)
      .def("wait_for_autograd", wait_for_autograd)
      .def("lend", lend)
      .def("adopt", adopt);
}

}  // namespace torch_frit
