// `chain`: a block takes 64 rows of the plane along the whole loop, 64 columns at a time.
//
// Each thread holds a few rows and columns of the tile in registers, and runs the body on them. The threads
// of a row lie within one warp, and combine its statistics by shuffles. A consumer's sums stay in registers
// to the end, which is why its width has a bound. A chain with no rows is flat: a block is then one warp,
// with one row.

#include "ir/chain.h"

#include <algorithm>
#include <deque>
#include <map>

#include "devices/codegen/gpu/chain_products.h"
#include "devices/codegen/gpu/forms.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

constexpr int side = ChainDesign::side;

/// What one thread of a block emits.
class Walk {
 public:
  Walk(Locator& locator, const Dialect& dialect, const ChainDesign& design)
      : locator_(locator), dialect_(dialect), chain_(design.chain), blocking_(design.blocking) {
    const ir::Chain& chain = design.chain;
    if (chain.row_axis == ir::Chain::no_axis) {
      batches_ = locator.locate(locator.block(), Axes::outer(kernel_));
    } else {
      // Under a causal mask the last rows have the most to do, so they go first.
      const Value blocks = (locator.count_units(axis(chain.row_axis)) + (side - 1)) / side;
      batches_ = locator.locate(locator.block() / blocks, {0, chain.row_axis});
      first_row_ = (blocks - 1 - (locator.block() % blocks)) * side;
    }
    bound_loop(locator, batches_);
    for (const ValueId id : chain.statistics) {
      for (int row = 0; row < own_rows_; ++row)
        statistics_[id].emplace_back(identity_of(kernel_.code[id], builder_));
    }
    for (const ValueId id : chain.consumers) {
      for (int piece = 0; piece < design.pieces; ++piece) sums_[id].emplace_back(worker_);
    }
    products_ = ChainProducts::of(locator, worker_, design, {batches_, first_row_});
  }

  void run() const {
    const Variable first(tile_after(builder_.index(-side)));
    products_->begin(first.get());
    const auto step = [&] {
      const ChainProducts::Columns columns = {first.get(), tile_after(first.get())};
      run_tile(columns);
      first.set(columns.next);
    };
    builder_.loop_while([&] { return first.get() < locator_.count_units(axis(chain_.column_axis)); }, step);
    products_->end();
    for (const ir::Chain::Ending& ending : chain_.endings) finish(ending);
  }

 private:
  /// The thread's points of 64 indices along some axis: for each of its rows, the values that the row shares
  /// and those of its points.
  struct Points {
    int axis;
    std::deque<Tile> rows;
    std::vector<Tile> lines;
  };

  static Axes axis(int number) { return {number, number + 1}; }
  static Value place(Value start, const Places& places, int i) {
    return start + convert(places.first, DType::i64) + places.distance(i);
  }

  Points points_from(int along, Value start) const {
    Points points = {along};
    for (int row = 0; row < own_rows_; ++row) {
      const Pack shared =
          first_row_ ? locator_.locate(place(first_row_, worker_.rows, row), axis(chain_.row_axis), batches_)
                     : batches_;
      std::vector<Pack> packs(own_columns_);
      for (int column = 0; column < own_columns_; ++column) {
        packs[column] = locator_.locate(place(start, worker_.columns, column), axis(along), shared);
      }
      points.lines.emplace_back(locator_, std::move(packs),
                                &points.rows.emplace_back(locator_, std::vector{shared}));
    }
    return points;
  }

  void evaluate(Points& points, ValueId id) const {
    for (int row = 0; row < own_rows_; ++row) {
      (has_bit(chain_.varies[id], points.axis) ? points.lines[row] : points.rows[row]).evaluate({&id, 1});
    }
  }

  void bind(Points& points, ValueId id, const Sums& sums) const {
    for (int row = 0; row < own_rows_; ++row) {
      std::vector<Value> line(own_columns_);
      for (int column = 0; column < own_columns_; ++column) line[column] = sums.at(row, column).get();
      points.lines[row].bind(id, std::move(line));
    }
  }

  /// Whether any thread of the block has a point that is.
  Value is_visible(Value start) const {
    Points points = points_from(chain_.column_axis, start);
    for (const ValueId id : ir::slice(kernel_, {&kernel_.loop.visible, 1})) evaluate(points, id);
    Value any = worker_.thread.like(0);
    for (const Tile& line : points.lines) {
      for (int column = 0; column < own_columns_; ++column) {
        any = select(line.get(kernel_.loop.visible, column) & line.pack(column).exists, 1, any);
      }
    }
    const int warp = dialect_.warp_width();
    for (int bit = warp / 2; bit > 0; bit /= 2)
      any = any | exchange(dialect_, any, builder_.constant(bit, DType::i32));
    const int warps = blocking_.threads(dialect_) / warp;
    if (warps > 1) {
      const Pointer votes = builder_.shared_array(DType::u32, warps);
      dialect_.barrier(builder_);
      (votes + (worker_.thread / warp)).store(any, {.mask = equal(worker_.thread % warp, 0)});
      dialect_.barrier(builder_);
      for (int other = 0; other < warps; ++other) any = any | (votes + other).load();
    }
    return not_equal(any, 0);
  }

  /// The first column of the next tile that may add something. There may be none.
  Value tile_after(Value start) const {
    if (kernel_.loop.visible == no_value) return start + side;
    const Variable next(start);
    const Variable searches(builder_.constant(true, DType::boolean));
    const auto step = [&] {
      next.set(next.get() + side);
      searches.set(~is_visible(next.get()) & (next.get() < locator_.count_units(axis(chain_.column_axis))));
    };
    builder_.loop_while([&] { return searches.get(); }, step);
    return next.get();
  }

  void run_tile(ChainProducts::Columns columns) const {
    Points points = points_from(chain_.column_axis, columns.first);
    std::map<ValueId, std::vector<Value>> before;
    for (const auto& [id, rows] : statistics_) {
      for (const Variable& row : rows) before[id].push_back(row.get());
    }
    for (const ValueId id : chain_.body) {
      const ir::Instruction& step = kernel_.code[id];
      if (step.step == Step::dot) {
        const Sums sums(worker_);
        products_->produce(id, columns, sums);
        bind(points, id, sums);
      } else if (step.step == Step::reduce) {
        reduce(points, id);
      } else if (step.step == Step::running || step.step == Step::previous) {
        for (int row = 0; row < own_rows_; ++row) {
          const ValueId of = step.inputs[0];
          points.rows[row].bind(
              id, {step.step == Step::running ? statistics_.at(of)[row].get() : before[of][row]});
        }
      } else {
        evaluate(points, id);
      }
    }
    for (const ValueId id : chain_.consumers) consume(points, id, columns);
  }

  void apply_decay(const Variable& carried, ValueId fold, const Tile& row) const {
    const ValueId decay = kernel_.code[fold].inputs[ir::Instruction::decay];
    if (decay != no_value) carried.set(carried.get() * row.get(decay, 0));
  }

  void reduce(Points& points, ValueId id) const {
    const ir::Instruction& fold = kernel_.code[id];
    for (int row = 0; row < own_rows_; ++row) {
      const Folds own = start_folds(locator_, {&id, 1});
      points.lines[row].evaluate({&id, 1}, own);
      Value total = own.at(id).front().get();
      for (int bit = blocking_.threads_across() / 2; bit > 0; bit /= 2) {
        total = combine(fold, total, exchange(dialect_, total, builder_.constant(bit, DType::i32)));
      }
      const Variable& carried = statistics_.at(id)[row];
      apply_decay(carried, id, points.rows[row]);
      carried.set(combine(fold, carried.get(), total));
    }
  }

  void consume(const Points& points, ValueId dot, ChainProducts::Columns columns) const {
    for (const Sums& sums : sums_.at(dot)) {
      for (int row = 0; row < own_rows_; ++row) {
        for (int column = 0; column < own_columns_; ++column)
          apply_decay(sums.at(row, column), dot, points.rows[row]);
      }
    }
    const ValueId input = kernel_.code[dot].inputs[0];
    const auto element = [&](int row, int column) {
      const Tile& line = points.lines[row];
      return select(line.pack(column).exists, widen(kernel_, input, line.get(input, column), blocking_.dtype),
                    0);
    };
    products_->consume(dot, columns, element, sums_.at(dot));
  }

  void finish(const ir::Chain::Ending& ending) const {
    const auto store = [&](Points& points) {
      for (const auto& [id, rows] : statistics_) {
        for (int row = 0; row < own_rows_; ++row) points.rows[row].bind(id, {rows[row].get()});
      }
      for (const ValueId id : ir::slice(kernel_, ending.stores, chain_.carried)) {
        if (!kernel_.code[id].reduces()) evaluate(points, id);
      }
    };
    if (ending.consumer == no_value) {
      // A store may overwrite what the rest of the row's threads load.
      dialect_.barrier(builder_);
      builder_.when(equal(worker_.columns.first, 0), [&] {
        Points points = points_from(chain_.column_axis, builder_.index(0));
        store(points);
      });
      return;
    }
    const int width = last_bit(kernel_.code[ending.consumer].columns);
    for (std::int64_t first = 0; const Sums& sums : sums_.at(ending.consumer)) {
      builder_.when(first < locator_.count_units(axis(width)), [&] {
        Points points = points_from(width, builder_.index(first));
        bind(points, ending.consumer, sums);
        store(points);
      });
      first += side;
    }
  }

  const Locator& locator_;
  const Dialect& dialect_;
  const ir::Chain& chain_;
  const Blocking& blocking_;
  const ir::Kernel& kernel_ = locator_.kernel();
  Builder& builder_ = locator_.builder();
  Worker worker_{builder_, dialect_, blocking_};
  int own_rows_ = worker_.rows.count;
  int own_columns_ = worker_.columns.count;
  std::unique_ptr<ChainProducts> products_;
  Pack batches_;
  Value first_row_;                                      ///< Of the block, if there are rows.
  std::map<ValueId, std::vector<Variable>> statistics_;  ///< For each of the thread's rows.
  std::map<ValueId, std::vector<Sums>> sums_;            ///< For each 64 of the width.
};

class Chain final : public Schedule {
 public:
  Chain(const ir::Kernel& model, const Dialect& dialect) : Schedule(model, dialect) {
    for (const bool is_wide : {false, true}) {
      const ChainDesign design(kernel(), dialect, is_wide);
      if (design.is_wide() != is_wide) continue;
      designs_.push_back(design);
      add_entry({.max_threads = design.blocking.threads(dialect), .shared_bytes = design.shared_bytes()});
    }
  }

 private:
  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const int last = kernel().outer_rank - 1;
    const std::int64_t rows = tiling().count_units(arguments, {last, last + 1});
    return {.entry = designs_.back().fits(arguments) ? entry_count() - 1 : 0,
            .blocks = tiling().count_units(arguments, {0, last}) *
                      ceil_divide(rows, designs_[0].blocking.tile.rows),
            .threads = tiling().max_threads};
  }

  void emit(Locator& locator, int entry) const override { Walk(locator, dialect(), designs_[entry]).run(); }

  std::vector<ChainDesign> designs_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_chain(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Chain>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
