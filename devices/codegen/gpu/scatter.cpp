// A scatter whose points are listed by their index: a thread for each place in that list, in each column.
//
// The thread at the start of a run of equal indices combines all of it, in order. Where the last write wins,
// there is nothing to combine: each thread takes its own point, and only the one at the end of a run
// scatters.

#include <algorithm>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/tile.h"
#include "ir/slices.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

constexpr int block_threads = 256;

class Scatter final : public Schedule {
 public:
  Scatter(const ir::Kernel& kernel, const Dialect& dialect)
      : Schedule(kernel, dialect),
        pass_(ir::order_stages(kernel, false).passes.front()),
        store_(*std::ranges::find_if(pass_.inner,
                                     [&](ir::ValueId id) { return kernel.code[id].is_scatter(); })) {
    add_entry({.max_threads = block_threads});
  }

 private:
  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const std::int64_t points = tiling().count_units(arguments, {0, kernel().rank()});
    return {.blocks = ceil_divide(points, block_threads), .threads = block_threads};
  }

  /// Whether neighbouring threads take neighbouring columns. They do if those go to the same place.
  bool is_by_slices() const {
    return kernel().outer_rank > 0 &&
           !has_bit(ir::varying_axes(kernel())[kernel().loop.order], kernel().outer_rank - 1);
  }

  void emit(Locator& locator, int /*entry*/) const override {
    Builder& builder = locator.builder();
    const Value number =
        (locator.block() * block_threads) + convert(dialect().thread_index(builder), DType::i64);
    const Axes inner = Axes::inner(kernel());
    const Value length = locator.count_units(inner);
    const Value columns = locator.count_units(Axes::outer(kernel()));
    const Value column = is_by_slices() ? number % columns : number / length;
    const Value place = is_by_slices() ? number / columns : number % length;
    builder.when(number < columns * length, [&] {
      Tile outer(locator, {locator.locate(column, Axes::outer(kernel()))});
      outer.evaluate(pass_.outer);
      const auto listed = [&](ir::ValueId list, Value at) {
        return evaluate_at(locator, list, locator.locate(at, inner, outer.pack(0)));
      };
      const auto point_at = [&](Value at) {
        return Tile(locator, {locator.locate(listed(kernel().loop.order, at), inner, outer.pack(0))}, &outer);
      };
      const Value index = listed(kernel().loop.sorted_index, place);
      const auto is_in_run = [&](Value at) {
        return (at < length) & equal(listed(kernel().loop.sorted_index, at), index);
      };
      if (kernel().code[store_].op == OpCode::cast) {
        ir::Values others = pass_.inner;
        std::erase(others, store_);
        Tile point = point_at(place);
        point.evaluate(others);
        builder.when(~is_in_run(place + 1), [&] { point.evaluate({&store_, 1}); });
        return;
      }
      builder.when(equal(place, 0) | ~is_in_run(greater(place - 1, place.like(0))), [&] {
        const Variable next(place);
        builder.loop_while([&] { return is_in_run(next.get()); },
                           [&] {
                             point_at(next.get()).evaluate(pass_.inner);
                             next.set(next.get() + 1);
                           });
      });
    });
  }

  ir::Stage pass_;
  ir::ValueId store_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_scatter(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Scatter>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
