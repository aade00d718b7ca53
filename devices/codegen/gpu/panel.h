#pragma once

#include <functional>
#include <span>

#include "devices/codegen/gpu/sums.h"
#include "devices/codegen/gpu/tile.h"
#include "ir/slices.h"

namespace frit::codegen::gpu {

/// How a block brings one input of a product into shared memory, prologue included. Past the end it is 0,
/// whatever the prologue gives.
class Panel {
 public:
  /// Where a panel begins: the block's batches, and the numbers of its first points.
  struct Origin {
    Pack batches;
    Value across;
    Value deep;
  };

  /// It refers to the kernel. With `is_wide`, it serves only the launches that it `fits`.
  Panel(const ir::Kernel& kernel, const Dialect& dialect, const Blocking& blocking, ir::ValueId dot, int side,
        int depth, bool is_wide);

  const PanelLayout& layout() const { return layout_; }
  bool is_wide() const { return run_.lanes > 1; }
  /// Whether the memory goes there as it is, with no register between. That is done once its group is.
  bool is_copied() const { return is_copied_; }
  bool fits(std::span<const ir::Word> arguments) const { return run_.fits(*kernel_, wide_loads_, arguments); }

  /// Starts the loads, and returns what stores their values. Other work can go in between.
  std::function<void()> start(const Locator& locator, const Worker& worker, const Origin& origin,
                              const Lines& lines) const;

 private:
  template <class Index>
  std::array<Index, 2> place_of(Index pack) const;
  Tile locate(const Locator& locator, const Origin& origin, Value first, int count) const;
  Pointer destination(const Lines& lines, Value first, int pack) const;
  void fill(const Worker& worker, Tile& tile, Value first, const Lines& lines) const;

  const ir::Kernel* kernel_;
  ir::DotInput input_;
  PanelLayout layout_;
  int threads_;
  Run run_;
  ir::Values wide_loads_;
  bool is_copied_ = false;
};

}  // namespace frit::codegen::gpu
