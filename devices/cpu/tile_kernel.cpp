#include "devices/cpu/tile_kernel.h"

#include <alloca.h>

#include "ir/slices.h"

namespace frit::devices::cpu {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

std::string function_name(std::size_t number) { return "tile_kernel_" + std::to_string(number); }

}  // namespace

TileKernel::TileKernel(const ir::Kernel& whole, std::vector<int> axes, ir::Form form, int inner_rank)
    : whole_(&whole),
      axes_(std::move(axes)),
      kernel_{.form = form,
              .outer_rank = static_cast<int>(axes_.size()) - inner_rank,
              .inner_rank = inner_rank,
              .scalar_count = whole.scalar_count},
      copies_(whole.code.size(), no_value) {}

ValueId TileKernel::copy(ValueId original) {
  if (copies_[original] != no_value) return copies_[original];
  ir::Instruction instruction = whole_->code[original];
  if (instruction.reduces()) instruction.inputs[ir::Instruction::decay] = no_value;
  for (ValueId& input : instruction.inputs) {
    if (input != no_value) input = copy(input);
  }
  if (instruction.has_access()) {
    ir::Access& access = kernel_.accesses.emplace_back();
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      access.strides[axis] = whole_->accesses[instruction.slot].strides[axes_[axis]];
    }
    instruction.slot = static_cast<std::int16_t>(origins_.size());
    origins_.push_back({original});
  }
  return copies_[original] = append(instruction);
}

void TileKernel::copy_stores(std::span<const ValueId> stores) {
  for (const ValueId store : stores) copy(whole_->code[store].inputs[0]);
  for (const ValueId store : stores) copy(store);
}

ValueId TileKernel::append(const ir::Instruction& instruction) {
  const ValueId id = kernel_.append(instruction);
  ir::Instruction& added = kernel_.code[id];
  added.folded = added.reduces() ? kernel_.inner_axes() : 0;
  added.rows = added.columns = 0;
  return id;
}

ValueId TileKernel::compute(OpCode op, ValueId a, ValueId b) {
  return append({.op = op, .dtype = kernel_.code[a].dtype, .inputs = {a, b, no_value}});
}

std::int16_t TileKernel::add_tile_access(int tile, std::span<const int> axes) {
  ir::Access& access = kernel_.accesses.emplace_back();
  for (const int axis : axes) {
    access.strides[std::ranges::find(axes_, axis) - axes_.begin()] =
        axis == axes.back() ? ir::Stride::unit : ir::Stride::any;
  }
  origins_.push_back({no_value, tile});
  return static_cast<std::int16_t>(origins_.size() - 1);
}

ValueId TileKernel::load(int tile, std::span<const int> axes, DType dtype) {
  return append({.step = Step::load, .dtype = dtype, .slot = add_tile_access(tile, axes)});
}

void TileKernel::store(int tile, std::span<const int> axes, ValueId value, DType dtype) {
  if (kernel_.code[value].dtype != dtype)
    value = append({.dtype = dtype, .inputs = {value, no_value, no_value}});
  append({.step = Step::store,
          .dtype = dtype,
          .slot = add_tile_access(tile, axes),
          .inputs = {value, no_value, no_value}});
}

std::int64_t TileKernel::row_bytes(const Box& box) const {
  std::array<ir::Word, ir::max_axes> extents{};
  for (int axis = 0; axis < kernel_.rank(); ++axis) extents[axis] = box.extents[axes_[axis]];
  return scratch_row_bytes(kernel_, extents);
}

void TileKernel::run(Arguments arguments, const Box& box, std::span<const Tile> tiles,
                     std::byte* scratch) const {
  auto* const own = static_cast<ir::Word*>(alloca(kernel_.argument_count() * sizeof(ir::Word)));
  std::int64_t points = 1;
  for (int axis = 0; axis < kernel_.rank(); ++axis) {
    own[ir::Kernel::extent_argument(axis)] = box.extents[axes_[axis]];
    if (axis < kernel_.outer_rank) points *= box.extents[axes_[axis]];
  }
  for (int access = 0; access < std::ssize(origins_); ++access) {
    const auto [user, tile] = origins_[access];
    const ir::Instruction* origin = user != no_value ? &whole_->code[user] : nullptr;
    own[kernel_.base_argument(access)] = origin != nullptr ? base_at(*whole_, arguments, *origin, box)
                                                           : reinterpret_cast<ir::Word>(tiles[tile].data);
    for (int axis = 0; axis < kernel_.rank(); ++axis) {
      own[kernel_.stride_argument(access, axis)] =
          origin != nullptr ? arguments[whole_->stride_argument(origin->slot, axes_[axis])]
                            : tiles[tile].strides[axes_[axis]];
    }
  }
  std::ranges::copy(arguments.subspan(whole_->scalar_argument(0)), own + kernel_.scalar_argument(0));
  function_(own, 0, points, scratch, scratch_rows_ > 0 ? row_bytes(box) : 0, 0);
}

void TileKernel::define(std::span<TileKernel* const> kernels, codegen::Builder& builder,
                        const Hardware& hardware) {
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    define_kernel(builder, function_name(i), kernels[i]->kernel_, hardware, kernels[i]->options);
  }
}

std::string TileKernel::compile(std::span<TileKernel* const> kernels, const Hardware& hardware) {
  codegen::Builder builder(hardware.machine);
  define(kernels, builder, hardware);
  return builder.compile();
}

void TileKernel::attach(std::span<TileKernel* const> kernels, const codegen::LoadedObject& object) {
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    kernels[i]->function_ = object.find<KernelFunction>(function_name(i));
    kernels[i]->scratch_rows_ = scratch_rows(kernels[i]->kernel_);
  }
}

std::vector<int> axes_of(std::initializer_list<ir::AxisMask> masks) {
  std::vector<int> axes;
  for (ir::AxisMask mask : masks) {
    for (; mask != 0; mask &= mask - 1) axes.push_back(std::countr_zero(mask));
  }
  return axes;
}

}  // namespace frit::devices::cpu
