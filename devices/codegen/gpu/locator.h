#pragma once

#include <array>
#include <span>
#include <vector>

#include "devices/codegen/builder.h"
#include "devices/codegen/gpu/parameters.h"

// A kernel's space as one thread sees it: from the number of a unit to coordinates, and from coordinates to
// addresses, which have 64 bits.
//
// A thread that is sent past the end is not stopped, because barriers and shuffles need it, and branches
// around loads would keep them from overlapping. It is moved to a point that exists, and only its effects
// (stores, folds and failed checks) are masked.

namespace frit::codegen::gpu {

/// A point, and the lanes that follow it.
struct Pack {
  /// Always inside the space. An axis without a value is at 0.
  std::array<Value, ir::max_axes> at;
  /// False if the pack only stands in for one past the end.
  Value exists;
  /// The points from here to the end of the lane axis; no value if the pack has one lane.
  Value room;
  /// In place of the tiling's lanes: some that the entry point knows to be whole and aligned.
  Run run;
};

class Locator {
 public:
  /// Refers to the signature, whose parameters lie at `values`.
  Locator(Builder& builder, const Signature& signature, Pointer values, Value block);

  Builder& builder() const { return builder_; }
  const ir::Kernel& kernel() const { return signature_.kernel(); }
  const Tiling& tiling() const { return signature_.tiling(); }

  /// The block's place in its part of the launch. There may be more blocks than the geometry asks for.
  Value block() const { return block_; }

  /// As i64.
  Value parameter(Parameter::Source source, int index = 0) const;
  Value argument(int index) const { return parameter(Parameter::Source::argument, index); }
  Value is_wide() const { return not_equal(parameter(Parameter::Source::wide), 0); }

  Value count_units(Axes axes) const;

  /// The start of unit number `unit` of the axes, at the coordinates that `within` has along the others.
  Pack locate(Value unit, Axes axes, Pack within) const;
  Pack locate(Value unit, Axes axes) const;

  /// From now on, the first inner axis has no more than that extent.
  void end_loop_at(Value end);
  /// From now on, it has those points alone.
  void narrow_loop(Value begin, Value end);

  Run run_of(const Pack& pack) const {
    return pack.room ? Run{tiling().lane_axis, tiling().lanes} : pack.run;
  }
  Value exists(const Pack& pack, int lane) const;
  /// The sum of coordinate times stride. A lane that does not exist has the offset of lane 0.
  Value offset(int access, const Pack& pack, int lane) const;

 private:
  Value divide_by_units(Value number, int axis) const;
  bool spreads_lanes() const { return tiling().lane_axis < kernel().outer_rank; }
  Value lane_distance(int lane) const;

  Builder& builder_;
  const Signature& signature_;
  Value block_;
  std::vector<Value> values_;
  std::array<Value, ir::max_axes> extents_;
  Value loop_begin_;  ///< No value means 0.
};

}  // namespace frit::codegen::gpu
