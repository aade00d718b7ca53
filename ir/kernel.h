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
// A kernel is a nest of loops over axes. The outer ones are parallel, and each fold names the inner ones that
// it runs along. The code is one SSA list that describes a single point, and a schedule runs it on tiles of
// points. Sizes, strides, addresses and scalars are arguments, so one compiled kernel serves every shape with
// the same pattern of zero and unit strides.
//
// A schedule may rely on these:
//  - Every extent is at least 1.
//  - On a GPU, the inner axes that a reduction folds together have fewer than 2^31 points, if they are
//  several.
//  - A store writes each element once: it varies along all axes, or along exactly those of a fold's result.
//  - A load and a store either touch different memory, or have the same address at every point. So all of a
//    point's loads, in every stage and on every thread, must come before its stores.

namespace frit::ir {

inline constexpr int max_axes = 12;

/// Bit `k` stands for axis `k`. Outer axes come first.
using AxisMask = std::uint32_t;

enum class Form : std::uint8_t {
  /// No inner axes. Neighbours in memory lie along the last axis. A moved store here is atomic.
  map,
  /// Each fold takes all inner axes. Neighbours in memory lie along the last, so lanes share a row and
  /// combine their partial results. There may be no outer axis. It has a scan only if
  /// `Target::shares_sequences`.
  rows,
  /// Each outer point walks the inner axes alone and in order; lanes lie along the last outer axis, if there
  /// is one. The usual form of scans and scatters.
  columns,
  /// One `dot` over all inner axes. The outer axes end with its rows and then its columns.
  contraction,
  /// Products of products, whose middle values are never whole: see chain.h.
  chain,
  /// One inner axis, and no code but `sort`s with their loads and stores. The two scalars are i64. The axis
  /// is sorted in groups as long as the first, and the second says how many of each are stored, with no gaps.
  sort,
};

/// Only a target that `shuffles_lanes` is told of the last two, and only for loads.
enum class Stride : std::uint8_t { zero, unit, any, two, minus_one };

/// An affine function of the axes. Its arguments are a base and a stride for each axis. The base is a byte
/// address and the strides count elements, except under `position`, where all are plain integers.
struct Access {
  std::array<Stride, max_axes> strides{};

  friend bool operator==(const Access&, const Access&) = default;
};

enum class Step : std::uint8_t {
  scalar,    ///< Scalar argument number `slot`.
  position,  ///< The value of access `slot`, wrapped to an integer dtype.
  /// From access `slot`, moved by the i64 element count `inputs[0]` if there is one. `inputs[1]` may be a
  /// guard: where that is false, no memory is touched and the value is arbitrary.
  load,
  compute,  ///< The elementwise `op` on the inputs.
  /// The `exp` of an input that is not positive, but 0 where that is subnormal. It is quicker, and spares a
  /// `dot` the numbers that some processors are slow on.
  weight,
  /// The i64 `inputs[0]` if it is in [0, `inputs[1]`). Otherwise 0, and the two i64 at access `slot` are set
  /// to 1 and the bad index.
  check,
  /// Folds `inputs[0]` along the `folded` axes with `op`, in any fixed order.
  reduce,
  /// The sum along the `folded` axes of `inputs[0] * inputs[1]`, in any fixed order. The inputs may have a
  /// narrower dtype, and a product need not be rounded.
  dot,
  scan,     ///< The running fold of `inputs[0]` along the inner axes with `op`.
  sort,     ///< `inputs[0]`, rearranged along the inner axis in the stable order of the unsigned `inputs[1]`.
  running,  ///< What the `reduce` `inputs[0]` has come to with the loop's current tile...
  previous,  ///< ...and before it.
  /// Writes `inputs[0]` to access `slot`, moved by `inputs[1]` if there is one. Any `op` but `cast` combines
  /// it with what is there. Moved stores may hit an element again, but only from the same outer point.
  store,
};

/// An index into `Kernel::code`.
using ValueId = std::int16_t;
inline constexpr ValueId no_value = -1;

struct Instruction {
  /// The input of a sum that the value which it carries is multiplied by, before each tile of the loop.
  static constexpr int decay = 2;

  Step step = Step::compute;
  OpCode op = OpCode::cast;
  DType dtype = DType::f32;  ///< Of the result, or of the stored element. A fold's is never f16 or bf16.
  Precision precision = Precision::exact;  ///< What a `dot` may round its inputs to.
  std::int16_t slot = -1;
  std::array<ValueId, 3> inputs = {no_value, no_value, no_value};

  AxisMask folded = 0;
  // A `dot` that runs as a matrix product. Its other axes are batches.
  AxisMask rows = 0;     ///< The second input does not vary along these,
  AxisMask columns = 0;  ///< nor the first along these.

  bool has_access() const { return slot >= 0 && step != Step::scalar; }
  bool reduces() const { return step == Step::reduce || step == Step::dot; }
  bool is_fold() const { return reduces() || step == Step::scan; }
  bool is_scatter() const { return step == Step::store && inputs[1] != no_value; }
  /// The element count that moves a load or a store, if there is one.
  ValueId moved_by() const {
    if (step == Step::store) return inputs[1];
    return step == Step::load ? inputs[0] : no_value;
  }
  /// Whether its access alone says which memory it touches.
  bool is_plain_load() const { return step == Step::load && inputs[0] == no_value && inputs[1] == no_value; }

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

/// The loop over the first inner axis.
struct Loop {
  /// An i64 `position` of at least 1, at which the loop ends if that comes before the axis's extent. It
  /// varies along the first axis alone, which in `columns` form is then not the last outer one.
  ValueId end = no_value;
  /// In a chain, a boolean that needs no fold. A tile where it is all false adds nothing, and may be skipped.
  ValueId visible = no_value;
  /// For a scatter, two loads that list the inner points by their index: at each place in that list, the i64
  /// number of a point, and its index. Points with different indices may then run at the same time.
  ValueId order = no_value;
  ValueId sorted_index = no_value;
  /// Two i64 that need no fold, and vary along the first axis alone: the loop goes from one to the other.
  /// They are in order, and within the extent. The form is `rows`, or else that axis is not the last outer
  /// one.
  ValueId segment_begin = no_value;
  ValueId segment_end = no_value;

  bool has_segments() const { return segment_begin != no_value; }
  std::array<ValueId*, 6> values() {
    return {&end, &visible, &order, &sorted_index, &segment_begin, &segment_end};
  }

  friend bool operator==(const Loop&, const Loop&) = default;
};

/// The last axis of a sliding window, if neighbours along the last outer axis but one meet the same elements.
/// In the folds, an access that varies along both axes moves as far from one row to the next as in `step`
/// taps.
struct Taps {
  /// The least that there are. Their sums and as many weights fill the registers.
  static constexpr int rows = 7;

  int count = 0;  ///< 0 if none are shared.
  int step = 0;

  friend bool operator==(const Taps&, const Taps&) = default;
};

/// The points of the result that one block of threads takes.
struct Tile {
  int rows = 0;
  int columns = 0;

  friend bool operator==(const Tile&, const Tile&) = default;
};

struct Kernel {
  Form form = Form::map;
  int outer_rank = 0;
  int inner_rank = 0;
  Loop loop;
  /// An upper bound on the product of the inner extents, or on a chain's columns, from `Target::row_classes`;
  /// 0 if there is none. Columns have one only if they fold a sliding window, in one pass that stores
  /// nothing.
  int row_bound = 0;
  /// In a chain, the same for its widths and depths, from `Target::width_classes`.
  int width_bound = 0;
  Taps taps;
  /// Of a contraction, from `Target::product_tiles`. Of a map that turns an input: along `turned_axis`, and
  /// along the last.
  Tile tile;
  /// On a target that has to know, the most parts that a launch has; 0 if it has just one.
  int max_parts = 0;
  /// A contraction that the target's library takes: the `dot` of two plain loads, and as its epilogue a bias,
  /// a rounding and a `maximum` with a scalar, or some of those.
  bool is_for_library = false;
  /// A contraction whose right input is one matrix, plainly loaded, for all batches. Its last scalar is the
  /// address of what `Backend::pack` made of that matrix, or else 0.
  bool takes_packed = false;
  /// Such a contraction of f32 that may use Winograd's method. Its left input is plainly loaded too. Its axes
  /// are any images, two of pixels, one of columns, and a window of 3 x 3 pixels' neighbouring channels.
  bool uses_winograd = false;
  /// A sort whose groups each have two halves that are in order already.
  bool merges = false;
  int scalar_count = 0;
  std::vector<Access> accesses;
  std::vector<Instruction> code;

  int rank() const { return outer_rank + inner_rank; }
  AxisMask outer_axes() const { return (1U << outer_rank) - 1; }
  AxisMask inner_axes() const { return ((1U << rank()) - 1) & ~outer_axes(); }
  ValueId value_count() const { return static_cast<ValueId>(code.size()); }

  // Each part of a launch passes an array of words. These give the place of each argument in it.
  static int extent_argument(int axis) { return axis; }
  int base_argument(int access) const { return rank() + (access * (rank() + 1)); }
  int stride_argument(int access, int axis) const { return base_argument(access) + 1 + axis; }
  int scalar_argument(int scalar) const { return base_argument(static_cast<int>(accesses.size())) + scalar; }
  int group_argument() const { return scalar_argument(0); }
  int kept_argument() const { return scalar_argument(1); }
  int packed_argument() const { return scalar_argument(scalar_count - 1); }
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
