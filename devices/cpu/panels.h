#pragma once

#include <memory>
#include <vector>

#include "devices/cpu/box.h"
#include "devices/cpu/microkernel.h"

namespace frit::devices::cpu {

/// The whole right input of a kernel that `takes_packed`, in the order in which the microkernels read it:
/// panel after panel, each over all the depth. That order follows from the matrix alone, so one copy serves
/// any number of rows, and any epilogue.
class Panels {
 public:
  Panels(const ir::Kernel& kernel, const ir::Instruction& dot, const Microkernels& micro,
         Arguments arguments);

  /// The stretches of the depth that are summed in registers. Each is whole elements.
  const Blocks& runs() const { return runs_; }
  std::int64_t depth() const { return depth_; }
  std::int64_t bytes() const { return round_up(columns_, micro_.lanes) * depth_ * micro_.element_bytes; }
  void pack(std::byte* packed, int threads) const;
  /// What the launch was given of that, or null.
  const std::byte* given() const {
    return reinterpret_cast<const std::byte*>(arguments_[kernel_.packed_argument()]);
  }

  /// The panel that begins at a column, from a depth on.
  Panel at(const std::byte* packed, std::int64_t column, std::int64_t depth) const {
    return {packed + (((column * depth_) + (depth * pitch_at(column))) * micro_.element_bytes),
            pitch_at(column)};
  }

 private:
  /// One term of the depth.
  struct Line {
    std::int64_t offset;  ///< In the source.
    std::int64_t depth;   ///< In terms, with those that fill up a run.
  };

  std::int64_t width_at(std::int64_t column) const {
    return std::min<std::int64_t>(micro_.panel_width, columns_ - column);
  }
  std::int64_t pitch_at(std::int64_t column) const { return round_up(width_at(column), micro_.lanes); }
  std::int64_t stride(int axis) const;
  std::int64_t terms_of(std::int64_t run) const { return runs_.block(whole_, run).points(dot_.folded); }
  std::vector<Line> lines_in_memory_order() const;
  void pack_panel(std::byte* packed, std::int64_t column, std::span<const Line> lines) const;

  const ir::Kernel& kernel_;
  const ir::Instruction& dot_;
  Microkernels micro_;
  Arguments arguments_;
  Box whole_ = Box::of(kernel_, arguments_);
  std::int64_t columns_ = whole_.points(dot_.columns);
  Blocks runs_{whole_, dot_.folded, Microkernels::max_run * micro_.group, micro_.group};
  std::int64_t depth_ = 0;
};

/// The panels that a launch was given, or else a copy of its own. That is no thread's scratch: while a thread
/// waits for its tasks, it may take on another launch's.
class PackedMatrix {
 public:
  PackedMatrix(const Panels& panels, int threads);

  const std::byte* data() const { return data_; }

 private:
  const std::byte* data_;
  std::unique_ptr<std::byte[]> own_;  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace frit::devices::cpu
