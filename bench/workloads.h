#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <frit/tensor.h>

namespace frit::bench {

using Tensors = std::vector<Tensor>;

/// A program of plain ops, as a framework would issue them. `workloads.py` defines the same ones for the
/// peers.
struct Workload {
  std::string_view name;
  /// Registers the ops, drops every temporary, and returns the outputs. It works on any float dtype.
  Tensors (*run)(const Tensors& inputs);
  std::vector<Dims> small_shapes;  ///< Odd sizes that the reference interpreter can afford.
  std::vector<Dims> cpu_shapes;
  std::vector<Dims> gpu_shapes;

  const std::vector<Dims>& full_shapes(Device device) const {
    return device.type == DeviceType::cpu ? cpu_shapes : gpu_shapes;
  }
};

/// The twelve that the headline figures are about.
std::span<const Workload> all_workloads();
/// Others of the same families, at odd sizes, which show whether the speed is general.
std::span<const Workload> related_workloads();

/// Throws `InvalidArgument`, with the valid names, if there is none.
const Workload& find_workload(std::string_view name);

/// Standard normal f32 tensors, ready on the device. The values are the same on every call and every device.
Tensors normal_inputs(const std::vector<Dims>& shapes, Device device);

}  // namespace frit::bench
