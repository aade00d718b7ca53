// `chain`: a block takes 64 rows of the plane along the whole loop, 64 columns at a time.
//
// Each thread holds a few rows and columns of the tile in registers, and runs the body on them. The threads
// of a row lie within one warp, and combine its statistics by shuffles. A consumer's input passes through
// shared memory, and its sums stay in registers to the end, which is why its width has a bound. A chain with
// no rows is flat: a block is then one warp, with one row.

#include "ir/chain.h"

#include <algorithm>
#include <deque>
#include <map>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/panel.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

constexpr int side = ir::Chain::least_tile;

/// How a block's threads lie on a tile.
struct Blocking {
  ir::MatrixUnit unit;
  int rows;  ///< Of the tile.

  int threads_across() const { return side / unit.columns; }
  int threads() const { return rows / unit.rows * threads_across(); }
  int panel_depth() const { return 64 / size_of(unit.dtype); }
};

/// What one thread of a block emits.
class Walk {
 public:
  Walk(Locator& locator, const Dialect& dialect, const ir::Chain& chain, Blocking blocking)
      : locator_(locator), dialect_(dialect), chain_(chain), blocking_(blocking) {
    if (chain.row_axis == ir::Chain::no_axis) {
      batches_ = locator.locate(locator.block(), Axes::outer(kernel_));
    } else {
      // Under a causal mask the last rows have the most to do, so they go first.
      const Value blocks = (locator.count_units(axis(chain.row_axis)) + (side - 1)) / side;
      batches_ = locator.locate(locator.block() / blocks, {0, chain.row_axis});
      first_row_ = (blocks - 1 - (locator.block() % blocks)) * side;
    }
    end_loop(locator, batches_);
    for (const ValueId id : chain.statistics) {
      for (int row = 0; row < unit_.rows; ++row)
        statistics_[id].emplace_back(identity_of(kernel_.code[id], builder_));
    }
    for (const ValueId id : chain.consumers) {
      for (int first = 0; first < kernel_.width_bound; first += side) sums_[id].emplace_back(builder_, unit_);
    }
  }

  void run() const {
    const Value columns = locator_.count_units(axis(chain_.column_axis));
    builder_.loop(builder_.index(0), columns, builder_.index(side), [&](Value start) {
      if (kernel_.loop.visible == no_value) return run_tile(start);
      builder_.when(is_visible(start), [&] { run_tile(start); });
    });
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
  Value own_row() const { return thread_ / blocking_.threads_across() * unit_.rows; }
  Value own_column() const { return thread_ % blocking_.threads_across() * unit_.columns; }

  Points points_from(int along, Value start) const {
    Points points = {along};
    for (int row = 0; row < unit_.rows; ++row) {
      const Pack shared = first_row_ ? locator_.locate(first_row_ + convert(own_row() + row, DType::i64),
                                                       axis(chain_.row_axis), batches_)
                                     : batches_;
      std::vector<Pack> packs(unit_.columns);
      for (int column = 0; column < unit_.columns; ++column) {
        packs[column] =
            locator_.locate(start + convert(own_column() + column, DType::i64), axis(along), shared);
      }
      points.lines.emplace_back(locator_, std::move(packs),
                                &points.rows.emplace_back(locator_, std::vector{shared}));
    }
    return points;
  }

  void evaluate(Points& points, ValueId id) const {
    for (int row = 0; row < unit_.rows; ++row) {
      (has_bit(chain_.varies[id], points.axis) ? points.lines[row] : points.rows[row]).evaluate({&id, 1});
    }
  }

  void bind(Points& points, ValueId id, const Sums& sums) const {
    for (int row = 0; row < unit_.rows; ++row) {
      std::vector<Value> line(unit_.columns);
      for (int column = 0; column < unit_.columns; ++column) line[column] = sums.at(row, column).get();
      points.lines[row].bind(id, std::move(line));
    }
  }

  /// Whether any thread of the block has a point that is.
  Value is_visible(Value start) const {
    Points points = points_from(chain_.column_axis, start);
    for (const ValueId id : ir::slice(kernel_, {&kernel_.loop.visible, 1})) evaluate(points, id);
    Value any = thread_.like(0);
    for (const Tile& line : points.lines) {
      for (int column = 0; column < unit_.columns; ++column) {
        any = select(line.get(kernel_.loop.visible, column) & line.pack(column).exists, 1, any);
      }
    }
    const int warp = dialect_.warp_width();
    for (int bit = warp / 2; bit > 0; bit /= 2)
      any = any | exchange(dialect_, any, builder_.constant(bit, DType::i32));
    const int warps = blocking_.threads() / warp;
    if (warps > 1) {
      const Pointer votes = builder_.shared_array(DType::u32, warps);
      dialect_.barrier(builder_);
      (votes + (thread_ / warp)).store(any, {.mask = equal(thread_ % warp, 0)});
      dialect_.barrier(builder_);
      for (int other = 0; other < warps; ++other) any = any | (votes + other).load();
    }
    return not_equal(any, 0);
  }

  void run_tile(Value start) const {
    Points points = points_from(chain_.column_axis, start);
    std::map<ValueId, std::vector<Value>> before;
    for (const auto& [id, rows] : statistics_) {
      for (const Variable& row : rows) before[id].push_back(row.get());
    }
    for (const ValueId id : chain_.body) {
      const ir::Instruction& step = kernel_.code[id];
      if (step.step == Step::dot) {
        bind(points, id, produce(id, start));
      } else if (step.step == Step::reduce) {
        reduce(points, id);
      } else if (step.step == Step::running || step.step == Step::previous) {
        for (int row = 0; row < unit_.rows; ++row) {
          const ValueId of = step.inputs[0];
          points.rows[row].bind(
              id, {step.step == Step::running ? statistics_.at(of)[row].get() : before[of][row]});
        }
      } else {
        evaluate(points, id);
      }
    }
    for (const ValueId id : chain_.consumers) consume(points, id, start);
  }

  Panel panel(ValueId dot, int input) const {
    const Panel::Shape shape = {input == 0 ? blocking_.rows : side, blocking_.panel_depth(),
                                blocking_.threads()};
    return {locator_, dot, input, shape, thread_, input == 0 ? left_ : right_};
  }

  /// The right panel by the left lines from `first` on.
  void multiply(const Sums& sums, Value first) const {
    sums.add_products({left_.at(first, own_row()), left_.pitch}, {right_.first + own_column(), right_.pitch},
                      blocking_.panel_depth());
  }

  Sums produce(ValueId dot, Value start) const {
    Sums sums(builder_, unit_);
    const Value depth = locator_.count_units(Axes::of(kernel_.code[dot].folded));
    builder_.loop(builder_.index(0), depth, builder_.index(blocking_.panel_depth()), [&](Value deep) {
      dialect_.barrier(builder_);
      panel(dot, 0).stage({batches_, first_row_, deep});
      panel(dot, 1).stage({batches_, start, deep});
      dialect_.barrier(builder_);
      multiply(sums, thread_.like(0));
    });
    return sums;
  }

  void apply_decay(const Variable& carried, ValueId fold, const Tile& row) const {
    const ValueId decay = kernel_.code[fold].inputs[ir::Instruction::decay];
    if (decay != no_value) carried.set(carried.get() * row.get(decay, 0));
  }

  void reduce(Points& points, ValueId id) const {
    const ir::Instruction& fold = kernel_.code[id];
    for (int row = 0; row < unit_.rows; ++row) {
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

  void consume(const Points& points, ValueId dot, Value start) const {
    const ValueId input = kernel_.code[dot].inputs[0];
    dialect_.barrier(builder_);
    for (int row = 0; row < unit_.rows; ++row) {
      const Tile& line = points.lines[row];
      for (int column = 0; column < unit_.columns; ++column) {
        const Value wide = widen(kernel_, input, line.get(input, column), unit_.dtype);
        left_.at(own_column() + column, own_row() + row).store(select(line.pack(column).exists, wide, 0));
        for (const Sums& sums : sums_.at(dot)) apply_decay(sums.at(row, column), dot, points.rows[row]);
      }
    }
    const Value depth = lesser(locator_.count_units(axis(chain_.column_axis)) - start, start.like(side));
    for_each_width(dot, [&](const Sums& sums, Value first) {
      builder_.loop(builder_.index(0), depth, builder_.index(blocking_.panel_depth()), [&](Value deep) {
        dialect_.barrier(builder_);
        panel(dot, 1).stage({batches_, first, start + deep});
        dialect_.barrier(builder_);
        multiply(sums, convert(deep, DType::u32));
      });
    });
  }

  /// For each 64 of a consumer's width, with the first of them.
  void for_each_width(ValueId dot, const std::function<void(const Sums&, Value)>& visit) const {
    const Value width = locator_.count_units(Axes::of(kernel_.code[dot].columns));
    for (int i = 0; i < std::ssize(sums_.at(dot)); ++i) {
      const Value first = builder_.index(std::int64_t{i} * side);
      builder_.when(first < width, [&] { visit(sums_.at(dot)[i], first); });
    }
  }

  void finish(const ir::Chain::Ending& ending) const {
    const auto store = [&](Points& points) {
      for (const auto& [id, rows] : statistics_) {
        for (int row = 0; row < unit_.rows; ++row) points.rows[row].bind(id, {rows[row].get()});
      }
      for (const ValueId id : ir::slice(kernel_, ending.stores, chain_.carried)) {
        if (!kernel_.code[id].reduces()) evaluate(points, id);
      }
    };
    if (ending.consumer == no_value) {
      // A store may overwrite what the rest of the row's threads load.
      dialect_.barrier(builder_);
      builder_.when(equal(own_column(), 0), [&] {
        Points points = points_from(chain_.column_axis, builder_.index(0));
        store(points);
      });
      return;
    }
    for_each_width(ending.consumer, [&](const Sums& sums, Value first) {
      Points points = points_from(last_bit(kernel_.code[ending.consumer].columns), first);
      bind(points, ending.consumer, sums);
      store(points);
    });
  }

  const Locator& locator_;
  const Dialect& dialect_;
  const ir::Chain& chain_;
  Blocking blocking_;
  const ir::MatrixUnit& unit_ = blocking_.unit;
  const ir::Kernel& kernel_ = locator_.kernel();
  Builder& builder_ = locator_.builder();
  Value thread_ = convert(dialect_.thread_index(builder_), DType::u32);
  /// A producer's left panel, or the whole tile as a consumer's.
  Lines left_ = {builder_.shared_array(unit_.dtype, side* Lines::pitch_for(blocking_.rows)),
                 Lines::pitch_for(blocking_.rows)};
  Lines right_ = {builder_.shared_array(unit_.dtype, blocking_.panel_depth() * Lines::pitch_for(side)),
                  Lines::pitch_for(side)};
  Pack batches_;
  Value first_row_;                                      ///< Of the block, if there are rows.
  std::map<ValueId, std::vector<Variable>> statistics_;  ///< For each of the thread's rows.
  std::map<ValueId, std::vector<Sums>> sums_;            ///< For each 64 of the width.
};

class Chain final : public Schedule {
 public:
  Chain(const ir::Kernel& kernel, const Dialect& dialect) : Schedule(kernel, dialect), chain_(kernel) {
    const DType dtype = kernel.code[chain_.producers.front()].dtype;
    blocking_ = chain_.row_axis == ir::Chain::no_axis
                    ? Blocking{{dtype, 1, side / dialect.warp_width()}, 1}
                    : Blocking{*ir::find_unit(dialect.set.matrix_units, dtype), side};
    add_entry({.max_threads = blocking_.threads()});
  }

 private:
  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const int last = kernel().outer_rank - 1;
    const std::int64_t rows = tiling().count_units(arguments, {last, last + 1});
    return {.blocks = tiling().count_units(arguments, {0, last}) * ceil_divide(rows, blocking_.rows),
            .threads = blocking_.threads()};
  }

  void emit(Locator& locator, int /*entry*/) const override {
    Walk(locator, dialect(), chain_, blocking_).run();
  }

  ir::Chain chain_;
  Blocking blocking_{};
};

}  // namespace

std::unique_ptr<Schedule> schedule_chain(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Chain>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
