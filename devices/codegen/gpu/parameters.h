#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/kernel.h"
#include "support/arithmetic.h"

// What the host and a GPU kernel agree on: how the kernel's space is cut into units, and the words that a
// launch passes. Those are the arguments that the kernel reads, and what is cheaper to work out once on the
// host than in every thread.

namespace frit::codegen::gpu {

/// The most bytes that one instruction loads or stores.
inline constexpr int wide_bytes = 16;

/// The axes [first, end).
struct Axes {
  int first;
  int end;

  /// Of a mask of neighbours.
  static Axes of(ir::AxisMask axes) { return {std::countr_zero(axes), last_bit(axes) + 1}; }
  static Axes outer(const ir::Kernel& kernel) { return {0, kernel.outer_rank}; }
  static Axes inner(const ir::Kernel& kernel) { return {kernel.outer_rank, kernel.rank()}; }
};

/// How one entry point cuts the space. A unit is a box of points that is numbered and handed out whole.
struct Tiling {
  int max_threads = 0;
  /// Several threads may share an outer point, and each launch says how many.
  bool has_teams = false;
  /// A thread takes `lanes` points along `lane_axis` together, so that it can move them in one wide access.
  int lane_axis = -1;
  int lanes = 1;
  /// What a launch provides as `TensorCores::launch_memory`.
  int shared_bytes = 0;

  int unit_side(int axis) const { return axis == lane_axis ? lanes : 1; }
  /// How many units the axes hold.
  std::int64_t count_units(std::span<const ir::Word> arguments, Axes axes) const;
  /// How many an outer point walks; for segments, in the mean.
  std::int64_t count_steps(std::span<const ir::Word> arguments, const ir::Kernel& kernel) const;
};

/// The shape of a launch, or of one of its parts.
struct Geometry {
  int entry = 0;  ///< Which of the schedule's entry points runs.
  std::int64_t blocks = 1;
  int threads = 0;
  /// The bits of a thread's place in the block that number it within its team.
  int team_bits = 0;

  friend bool operator==(const Geometry&, const Geometry&) = default;
};

struct Parameter {
  enum class Source : std::uint8_t {
    argument,  ///< The kernel's argument number `index`.
    threads,
    team_bits,
    /// 1 if every pack of lanes is whole, and aligned in every access that `has_adjacent_lanes`.
    wide,
    /// With `shift`, divides by the count of units along axis `index`: for n below 2^63, the quotient is
    /// (n + (n * reciprocal >> 64)) >> shift.
    reciprocal,
    shift,
  };

  Source source;
  int index = 0;

  friend bool operator==(const Parameter&, const Parameter&) = default;
};

/// Whether the instruction loads or stores elements that are adjacent along the axis, all of them or none.
bool has_adjacent_lanes(const ir::Kernel& kernel, const ir::Instruction& instruction, int axis);

/// Neighbouring points that a thread moves in one access.
struct Run {
  int axis = -1;
  int lanes = 1;

  /// Whether each run of that launch is whole, and aligned in all of those accesses.
  bool fits(const ir::Kernel& kernel, std::span<const ir::ValueId> accesses,
            std::span<const ir::Word> arguments) const;
};

/// Those of the values that have adjacent lanes.
std::vector<ir::ValueId> wide_accesses(const ir::Kernel& kernel, std::span<const ir::ValueId> values,
                                       int axis);

/// The parameters of one entry point.
class Signature {
 public:
  /// Refers to the kernel.
  Signature(const ir::Kernel& kernel, const Tiling& tiling);

  const ir::Kernel& kernel() const { return *kernel_; }
  const Tiling& tiling() const { return tiling_; }
  std::span<const Parameter> parameters() const { return parameters_; }

  /// Appends the parameters' values for one part of a launch.
  void fill(std::span<const ir::Word> arguments, const Geometry& geometry,
            std::vector<ir::Word>& words) const;

 private:
  ir::Word value_of(Parameter parameter, std::span<const ir::Word> arguments, const Geometry& geometry) const;

  const ir::Kernel* kernel_;
  Tiling tiling_;
  std::vector<Parameter> parameters_;
  std::vector<ir::ValueId> wide_accesses_;
};

}  // namespace frit::codegen::gpu
