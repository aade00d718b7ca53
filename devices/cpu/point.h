#pragma once

#include <array>
#include <vector>

#include "devices/codegen/builder.h"
#include "devices/codegen/evaluator.h"

namespace frit::devices::cpu {

using codegen::Pointer;
using codegen::Value;
using ir::ValueId;

/// What stays the same throughout one generated function.
struct Frame {
  codegen::Builder& builder;
  const ir::Kernel& kernel;
  std::vector<ir::AxisMask> varies;
  std::vector<Value> arguments;  ///< As i64.
  Value streams;                 ///< Whether stores should bypass the cache.
  Value mapped_address;          ///< Any that may be read.
  int lane_axis = 0;
  bool outlines_maths = false;
  bool overruns = false;    ///< A store may write its last vector whole.
  int dear_mask_bytes = 0;  ///< The size of a register, if a masked store costs many times a plain one.

  Value extent(int axis) const { return arguments[ir::Kernel::extent_argument(axis)]; }
  bool varies_along_lanes(ValueId id) const { return ((varies[id] >> lane_axis) & 1) != 0; }
};

/// One place in a kernel's loop nest, for `lanes` neighbouring points. A value that is the same in all lanes
/// stays a scalar. A loop body works on a copy, so that its values end with it.
class Point final : public codegen::Site {
 public:
  explicit Point(const Frame& frame);

  std::array<Value, ir::max_axes> coordinates;  ///< Of the first lane.
  int lanes = 1;
  Value mask;     ///< The lanes that are inside the loop's range; none means all.
  Value is_full;  ///< With a mask, whether all its lanes are true; none if they never are.
  Value spill_index;
  /// If set, how far the inner axes move each access. Their coordinates are then 0.
  std::span<const Value> inner_offsets;

  void run(ValueId id) { values_[id] = evaluate(id); }
  Value value(ValueId id) override;
  void define(ValueId id, Value value) { values_[id] = value; }

  /// Prefetches what a load or a store of neighbours would touch here, that many bytes on.
  void prefetch(ValueId access, int bytes_ahead, Value moved_by = {}) const;

  /// Gives a value a row of scratch, where it is found at `spill_index` outside the loop that computed it.
  void set_spill_row(ValueId id, Pointer row) { spill_rows_[id] = row; }
  bool has_spill_row(ValueId id) const { return spill_rows_[id].raw() != nullptr; }
  Pointer spill_row(ValueId id) const { return spill_rows_[id]; }
  void spill(ValueId id);

 private:
  Value argument(int index) const override { return frame_->arguments[index]; }
  Value exists() const override { return mask; }
  Value position(int access, DType dtype) const override;
  Value load(ValueId id, Value moved_by, Value guard) const override;
  void store(ValueId id, Value moved_by, Value elements) const override;
  Value compute(const ir::Instruction& step, std::span<const Value> inputs) const override;

  ir::Stride lane_stride(int access) const { return kernel().accesses[access].strides[frame_->lane_axis]; }
  Value offset_of(int access) const;
  Value along_lanes(int access, Value start) const;
  Pointer address_of(const ir::Instruction& instruction, Value moved_by) const;
  Value load_shuffled(const ir::Instruction& load) const;
  Value load_guarded(const ir::Instruction& load, Value guard) const;
  void store_tail(Pointer address, Value elements) const;

  const Frame* frame_;
  std::vector<Value> values_;
  std::vector<Pointer> spill_rows_;
};

}  // namespace frit::devices::cpu
