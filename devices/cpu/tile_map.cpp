#include "devices/cpu/tile_map.h"

#include <alloca.h>

#include "ir/stages.h"

namespace frit::devices::cpu {

using ir::no_value;
using ir::Step;
using ir::ValueId;

TileMap::TileMap(const ir::Kernel& whole, std::span<const ValueId> roots, ValueId leaf,
                 const std::vector<int>& axes)
    : axes_(axes) {
  kernel_.outer_rank = static_cast<int>(axes.size());
  kernel_.scalar_count = whole.scalar_count;
  std::vector<ValueId> copies(whole.code.size(), no_value);
  for (const ValueId id : ir::slice(whole, roots, leaf)) {
    ir::Instruction instruction = whole.code[id];
    if (id == leaf) {
      instruction = {.step = Step::load, .dtype = instruction.dtype, .slot = add_tile_access()};
    } else if (instruction.has_access()) {
      ir::Access& access = kernel_.accesses.emplace_back();
      for (int axis = 0; axis < kernel_.rank(); ++axis) {
        access.strides[axis] = whole.accesses[instruction.slot].strides[axes[axis]];
      }
      origins_.push_back(instruction);
      instruction.slot = static_cast<std::int16_t>(origins_.size() - 1);
    }
    for (ValueId& input : instruction.inputs) {
      if (input != no_value) input = copies[input];
    }
    copies[id] = kernel_.append(instruction);
  }
}

std::int16_t TileMap::add_tile_access() {
  ir::Access& access = kernel_.accesses.emplace_back();
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    access.strides[axis] = axis + 1 == kernel_.rank() ? ir::Stride::unit : ir::Stride::any;
  }
  origins_.emplace_back();
  return static_cast<std::int16_t>(origins_.size() - 1);
}

TileMap TileMap::prologue(const ir::Kernel& whole, ValueId value, const std::vector<int>& axes) {
  TileMap map(whole, {&value, 1}, no_value, axes);
  const auto last = static_cast<ValueId>(map.kernel_.code.size() - 1);
  map.kernel_.append({.step = Step::store,
                      .dtype = whole.code[value].dtype,
                      .slot = map.add_tile_access(),
                      .inputs = {last, no_value, no_value}});
  return map;
}

TileMap TileMap::epilogue(const ir::Kernel& whole, ValueId reduction, const std::vector<int>& axes) {
  std::vector<ValueId> stores;
  for (ValueId id = 0; id < static_cast<ValueId>(whole.code.size()); ++id) {
    if (whole.code[id].step == Step::store) stores.push_back(id);
  }
  return {whole, stores, reduction, axes};
}

void TileMap::run(const ir::Kernel& whole, Arguments arguments, const Box& box, void* tile,
                  const Extents& tile_strides) const {
  auto* const own = static_cast<ir::Word*>(alloca(kernel_.argument_count() * sizeof(ir::Word)));
  std::int64_t points = 1;
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    own[ir::Kernel::extent_argument(axis)] = box.extents[axes_[axis]];
    points *= box.extents[axes_[axis]];
  }
  for (int access = 0; access < static_cast<int>(origins_.size()); ++access) {
    const ir::Instruction& origin = origins_[access];
    own[kernel_.base_argument(access)] =
        origin.has_access() ? base_at(whole, arguments, origin, box) : reinterpret_cast<ir::Word>(tile);
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      own[kernel_.stride_argument(access, axis)] =
          origin.has_access() ? arguments[whole.stride_argument(origin.slot, axes_[axis])]
                              : tile_strides[axes_[axis]];
    }
  }
  std::ranges::copy(arguments.subspan(whole.scalar_argument(0)), own + kernel_.scalar_argument(0));
  function_(own, 0, points, nullptr, 0, 0);
}

}  // namespace frit::devices::cpu
