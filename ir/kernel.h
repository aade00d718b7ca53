#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <frit/dtype.h>
#include <frit/operation_ir.h>

#include "ir/bits.h"

// Kernel IR: what one launch computes, apart from how a device schedules it.
//
// A kernel ranges over outer axes, which are parallel, and inner axes, which reductions fold. Its code is one
// SSA list that describes a single point of that space. Sizes, strides, addresses and scalars are arguments,
// so one compiled kernel serves every shape with the same pattern of zero and unit strides.
//
// A schedule may rely on these:
//  - Every extent is at least 1.
//  - A store writes each element once: it varies along all axes, or along exactly the outer ones.
//  - A load and a store either touch different memory, or have the same address at every point. So all of a
//    point's loads, in every stage and on every thread, must come before its stores.

namespace frit::ir {

inline constexpr int max_axes = 12;

/// Bit `k` stands for axis `k`. Outer axes come first.
using AxisMask = std::uint32_t;

enum class Form : std::uint8_t {
  /// No inner axes. Neighbours in memory lie along the last axis.
  map,
  /// Neighbours in memory lie along the last inner axis, so lanes share a row and combine their partial
  /// results. There may be no outer axis.
  rows,
  /// Each outer point walks the inner axes alone and in order; lanes lie along the last outer axis, if there
  /// is one. The only form with scans and scatters.
  columns,
  /// One float `reduce` with `add`, of a `multiply` whose left input does not vary along the last outer axis
  /// (N) and whose right input does not vary along the one before (M). Nothing is stored at the inner level.
  contraction,
};

enum class Stride : std::uint8_t { zero, unit, any };

/// An affine function of the axes. Its arguments are a base and a stride for each axis. The base is a byte
/// address and the strides count elements, except under `position`, where all are plain integers.
struct Access {
  std::array<Stride, max_axes> strides{};

  friend bool operator==(const Access&, const Access&) = default;
};

enum class Step : std::uint8_t {
  scalar,    ///< Scalar argument number `slot`.
  position,  ///< The i64 value of access `slot`.
  load,      ///< From access `slot`, moved by the i64 element count `inputs[0]` if there is one.
  compute,   ///< The elementwise `op` on the inputs.
  /// The i64 `inputs[0]` if it is in [0, `inputs[1]`). Otherwise 0, and the two i64 at access `slot` are set
  /// to 1 and the bad index.
  check,
  /// Folds `inputs[0]` over all inner axes with `op`, in any fixed order. Never f16 or bf16. If the input is
  /// a `multiply` marked `contractible` and `op` is `add`, the two may become one FMA.
  reduce,
  scan,  ///< The running fold of `inputs[0]` along the inner axes with `op`. Never f16 or bf16.
  /// Writes `inputs[0]` to access `slot`, moved by `inputs[1]` if there is one. With `op` as `add`, adds to
  /// what is there. Moved stores may hit an element again, but only from the same outer point.
  store,
};

/// An index into `Kernel::code`.
using ValueId = std::int16_t;
inline constexpr ValueId no_value = -1;

struct Instruction {
  Step step = Step::compute;
  OpCode op = OpCode::cast;
  DType dtype = DType::f32;  ///< Of the result, or of the stored element.
  bool contractible = false;
  std::int16_t slot = -1;
  std::array<ValueId, 3> inputs = {no_value, no_value, no_value};

  bool has_access() const { return slot >= 0 && step != Step::scalar; }

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

struct Kernel {
  Form form = Form::map;
  int outer_rank = 0;
  int inner_rank = 0;
  /// One part of a split reduction: at the last index of axis 0, the first inner axis has a shorter extent,
  /// which is one more argument. In `columns` form, axis 0 is then not the last outer axis.
  bool ragged = false;
  /// An upper bound on the product of the inner extents, from `Target::row_classes`; 0 if there is none.
  int row_bound = 0;
  int scalar_count = 0;
  std::vector<Access> accesses;
  std::vector<Instruction> code;

  int rank() const { return outer_rank + inner_rank; }
  AxisMask outer_axes() const { return (1U << outer_rank) - 1; }
  AxisMask inner_axes() const { return ((1U << rank()) - 1) & ~outer_axes(); }

  // A launch passes an array of words. These give the place of each argument in it.
  static int extent_argument(int axis) { return axis; }
  int ragged_argument() const { return rank(); }
  int base_argument(int access) const { return rank() + 1 + (access * (rank() + 1)); }
  int stride_argument(int access, int axis) const { return base_argument(access) + 1 + axis; }
  int scalar_argument(int scalar) const { return base_argument(static_cast<int>(accesses.size())) + scalar; }
  int argument_count() const { return scalar_argument(scalar_count); }

  /// Appends an instruction and returns its value.
  ValueId append(const Instruction& instruction) {
    code.push_back(instruction);
    return static_cast<ValueId>(code.size() - 1);
  }

  friend bool operator==(const Kernel&, const Kernel&) = default;
};

struct KernelHash {
  std::size_t operator()(const Kernel& kernel) const;
};

}  // namespace frit::ir
