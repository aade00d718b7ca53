#include "bench/stress/round.h"

#include <fmt/ranges.h>
#include <frit/frit.h>

namespace frit::bench::stress {
namespace {

constexpr int programs_in_a_round = 2;
// The later sizes meet the plans of the earlier ones.
constexpr auto all_sizes = std::to_array<std::array<std::int64_t, 3>>({{3, 4, 6}, {5, 6, 10}, {2, 17, 36}});

std::span<const float> input_values() {
  static const std::vector<float> values = [] {
    std::vector<float> all(std::size_t{1} << 17);  // More than any input at those sizes.
    for (std::int64_t i = 0; float& value : all) {
      value = static_cast<float>((((7 * i * i) + (31 * i)) % 251) - 125) / 64;
      ++i;
    }
    return all;
  }();
  return values;
}

Tensor convert(const Tensor& values, DType dtype) {
  if (dtype == DType::boolean) return values > 0;
  return cast(is_float(dtype) ? values : cast(values * 64, DType::i32), dtype);
}

Case run_on_reference(const trials::RandomProgram& program, const Inputs& inputs) {
  Case solved = {program};
  program.queue(inputs.uploaded(), [&](const Tensor& result) {
    const std::string origin = fmt::format("result {} of program {} at the sizes {}", solved.expected.size(),
                                           program.seed, fmt::join(program.sizes, ","));
    solved.expected.push_back({origin, result.read()});
  });
  return solved;
}

}  // namespace

Inputs::Inputs(Device device) : shared_(from_host(input_values(), {std::ssize(input_values())}, device)) {}

trials::RandomProgram::Input Inputs::shared() const {
  return [this](const Dims& shape, DType dtype, int start) {
    return convert(clone(as_strided(shared_, shape, Layout::contiguous(shape).strides, start)), dtype);
  };
}

trials::RandomProgram::Input Inputs::uploaded() const {
  return [this](const Dims& shape, DType dtype, int start) {
    const auto values = input_values().subspan(start, Layout::contiguous(shape).element_count());
    return convert(from_host(values, shape, device()), dtype);
  };
}

Round::Round(std::uint64_t seed, const std::vector<Device>& devices) : seed(seed) {
  for (const Device device : devices) {
    inputs.emplace_back(device);
    pools.push_back(get_accelerator_graph_backend(device)->graph_pool_handle());
  }
  const GlobalFusionClient client(devices[0]);
  const ExecutionMode mode = client.execution_mode();
  client.set_execution_mode(ExecutionMode::reference);
  for (int i = 0; i < programs_in_a_round; ++i) {
    for (const auto& sizes : all_sizes) {
      cases.push_back(run_on_reference({(seed * programs_in_a_round) + i, sizes, 16}, inputs[0]));
    }
  }
  client.set_execution_mode(mode);
}

}  // namespace frit::bench::stress
