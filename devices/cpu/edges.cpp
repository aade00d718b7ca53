#include "devices/cpu/edges.h"

#include <algorithm>

namespace frit::devices::cpu {

std::vector<ValueId> tests_with_edges(const Frame& frame, std::span<const ValueId> values) {
  const ir::Kernel& kernel = frame.kernel;
  std::vector<ValueId> tests;
  std::ranges::copy_if(values, std::back_inserter(tests), [&](ValueId id) {
    const ir::Instruction& test = kernel.code[id];
    if (test.op != OpCode::less || frame.varies_along_lanes(test.inputs[1])) return false;
    const ir::Instruction& index = kernel.code[test.inputs[0]];
    return index.step == ir::Step::position && index.dtype == DType::u32 &&
           kernel.accesses[index.slot].strides[frame.lane_axis] == ir::Stride::unit;
  });
  return tests;
}

Edges::Edges(Point first_lane, const Frame& frame, std::span<const ValueId> tests, int lanes)
    : are_elsewhere(frame.builder.constant(true, DType::boolean)) {
  first_lane.lanes = 1;
  for (const ValueId id : tests) {
    const auto [position, bound, unused] = frame.kernel.code[id].inputs;
    const Value index = first_lane.evaluate(position);
    const Value extent = first_lane.value(bound);
    const Value is_inside = index < extent;
    results.emplace(id, is_inside);
    // From outside, the next edge is where the index wraps.
    are_elsewhere = are_elsewhere & (select(is_inside, extent, 0) - index >= lanes);
  }
}

}  // namespace frit::devices::cpu
