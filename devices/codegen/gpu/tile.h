#pragma once

#include <map>
#include <span>
#include <vector>

#include "devices/codegen/evaluator.h"
#include "devices/codegen/gpu/locator.h"

// Runs a kernel's instructions at the points that one thread holds: a few packs of a few lanes.
//
// Each instruction runs at every point before the next one starts, so that loads overlap. Arithmetic is
// scalar. Only loads and stores are vectors, and only they are generated twice, wide and narrow, on the two
// sides of a branch that the whole launch takes the same way.

namespace frit::codegen::gpu {

/// The running value, in each lane, of a pass's reductions and scans.
using Folds = std::map<ir::ValueId, std::vector<Variable>>;
Folds start_folds(const Locator& locator, std::span<const ir::ValueId> values);

/// The totals that a loop carries its float sums into, after each step.
class Totals {
 public:
  Totals(const Locator& locator, const Folds& folds);

  void carry() const;
  /// After the loop: puts the whole sums back in the folds.
  void finish() const;

 private:
  struct Sum {
    Variable total;
    Variable run;
  };

  std::vector<Sum> sums_;
};

/// A value that depends on no other, at the first lane of a pack.
Value evaluate_at(const Locator& locator, ir::ValueId id, const Pack& pack);

/// Fixes the thread's outer point, which decides where the kernel's loop begins and ends.
void bound_loop(Locator& locator, const Pack& outer);

class Tile {
 public:
  /// Values that the tile has not computed come from `enclosing`, the one pack of its outer point.
  Tile(const Locator& locator, std::vector<Pack> packs, const Tile* enclosing = nullptr);

  /// Starts those loads among `values` that no index moves.
  void fetch(std::span<const ir::ValueId> values);
  /// Runs the instructions that have not run yet. Folds take the packs in order.
  void evaluate(std::span<const ir::ValueId> values, const Folds& folds = {});

  const Pack& pack(int pack) const { return packs_[pack]; }
  int pack_count() const { return static_cast<int>(packs_.size()); }

  Value get(ir::ValueId id, int pack, int lane = 0) const;
  /// Of a load or a store.
  Pointer address(ir::ValueId id, int pack, int lane = 0) const;
  /// Gives a value that was computed elsewhere, for each lane of each pack.
  void bind(ir::ValueId id, std::vector<Value> points) { values_[id] = std::move(points); }

 private:
  class Point;

  const ir::Instruction& instruction(ir::ValueId id) const { return locator_.kernel().code[id]; }
  bool is_wide(ir::ValueId id) const;
  void run(ir::ValueId id, const Folds& folds);

  void load_packs(std::span<const ir::ValueId> loads);
  void store_packs(std::span<const ir::ValueId> stores);
  void by_width(const Builder::Body& wide, const Builder::Body& narrow) const;
  Pointer::Options wide_options(ir::ValueId id) const;

  const Locator& locator_;
  std::vector<Pack> packs_;
  const Tile* enclosing_;
  int lane_axis_;
  int lanes_;
  std::vector<ir::AxisMask> varies_;
  std::vector<std::vector<Value>> values_;
};

}  // namespace frit::codegen::gpu
