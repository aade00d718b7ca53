// `map` and `columns`: threads never talk to each other. A thread of a map takes several packs, a block's
// width apart. A thread of columns takes one, and walks the inner axes several steps at a time, so that it
// has as many loads in flight.

#include <algorithm>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/tile.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

class Columns final : public Schedule {
 public:
  Columns(const ir::Kernel& kernel, const Dialect& dialect)
      : Schedule(kernel, dialect), stages_(ir::order_stages(kernel, false)) {
    int points = affordable_points(kernel, stages_.finish, is_map() ? 8 : 16);
    for (const ir::Stage& pass : stages_.passes) points = affordable_points(kernel, pass.inner, points);
    const int lane_axis = kernel.outer_rank - 1;
    const Share share = pack_points(kernel, lane_axis, kernel.rank() == 0 ? 1 : points);
    (is_map() ? outer_packs_ : inner_packs_) = std::min(share.packs, is_map() ? 4 : 8);
    // Columns are often few and long, and smaller blocks spread them over more multiprocessors.
    add_entry({.max_threads = is_map() ? 256 : 128, .lane_axis = lane_axis, .lanes = share.lanes});
  }

 private:
  bool is_map() const { return stages_.passes.empty(); }

  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const std::int64_t units = tiling().count_units(kernel(), arguments, Axes::outer(kernel()));
    const std::int64_t busy_threads = ceil_divide(units, outer_packs_);
    const auto threads =
        std::min<std::int64_t>(tiling().max_threads, round_up(busy_threads, dialect().warp_width));
    return {.blocks = ceil_divide(busy_threads, threads), .threads = static_cast<int>(threads)};
  }

  void emit(Space& space, int /*entry*/) const override {
    Builder& builder = space.builder();
    const Value threads = space.parameter(Parameter::Source::threads);
    const Value first = (dialect().block_index(builder) * threads * outer_packs_) +
                        convert(dialect().thread_index(builder), DType::i64);
    builder.when(first < space.count_units(Axes::outer(kernel())), [&] {
      std::vector<Pack> packs(outer_packs_);
      for (int pack = 0; pack < outer_packs_; ++pack) {
        packs[pack] = space.locate(first + (threads * pack), Axes::outer(kernel()));
      }
      space.enter(packs.front());
      Tile outer(space, std::move(packs));
      for (const ir::Stage& pass : stages_.passes) walk(space, outer, pass);
      outer.evaluate(stages_.finish);
    });
  }

  void walk(const Space& space, Tile& outer, const ir::Stage& pass) const {
    Builder& builder = space.builder();
    outer.evaluate(pass.outer);
    const Folds folds = start_folds(space, pass.inner);
    const Axes axes = Axes::inner(kernel());
    builder.loop(builder.index(0), space.count_units(axes), builder.index(inner_packs_), [&](Value first) {
      std::vector<Pack> packs(inner_packs_);
      for (int pack = 0; pack < inner_packs_; ++pack)
        packs[pack] = space.locate(first + pack, axes, outer.pack(0));
      Tile(space, std::move(packs), &outer).evaluate(pass.inner, folds);
    });
    for (const auto& [id, lanes] : folds) {
      std::vector<Value> totals(lanes.size());
      std::ranges::transform(lanes, totals.begin(), &Variable::get);
      outer.bind(id, std::move(totals));
    }
  }

  ir::Stages stages_;
  int outer_packs_ = 1;
  int inner_packs_ = 1;
};

}  // namespace

std::unique_ptr<Schedule> schedule_columns(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Columns>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
