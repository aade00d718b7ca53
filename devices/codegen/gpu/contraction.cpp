// `contraction`: a block computes one square of the result.
//
// It walks the inner axes a panel at a time, and the next panels are loading while it multiplies. The sums
// then pass through shared memory to the epilogue, which so runs with neighbouring threads on neighbouring
// columns.
//
// There are two entry points. Large squares reuse each load the most. Small ones make many blocks out of a
// small result, and keep all their threads busy by giving each group of them a slice of every panel.

#include <algorithm>
#include <array>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/panel.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

constexpr int threads = 256;
constexpr int large_entry = 0;
constexpr int small_entry = 1;
constexpr std::array sides = {64, 16};  ///< Of each entry's squares.

/// The sizes of one entry point.
struct Blocking {
  ir::MatrixUnit unit;
  int side;
  int depth;  ///< Of a panel.

  int threads_across() const { return side / unit.columns; }
  int threads_per_slice() const { return side / unit.rows * threads_across(); }
  int slices() const { return threads / threads_per_slice(); }
  int pitch() const { return Lines::pitch_for(side); }
  int shared_elements() const { return std::max(2 * depth * pitch(), slices() * side * side); }
};

/// What one thread of a block emits.
class Square {
 public:
  Square(const Locator& locator, const Dialect& dialect, Blocking blocking, ir::ValueId dot)
      : locator_(locator),
        builder_(locator.builder()),
        dialect_(dialect),
        blocking_(blocking),
        dot_(dot),
        thread_(convert(dialect.thread_index(builder_), DType::u32)),
        shared_(builder_.shared_array(blocking.unit.dtype, blocking.shared_elements())),
        sums_(builder_, blocking.unit) {
    Value rest = locator.block();
    for (const int side : {1, 0}) {
      const Value squares = (locator.count_units(axes_[side]) + (blocking.side - 1)) / blocking.side;
      corner_[side] = rest % squares * blocking.side;
      rest = rest / squares;
    }
    batches_ = locator.locate(rest, {0, axes_[0].first});
  }

  void accumulate() const {
    const Panel::Shape shape = {blocking_.side, blocking_.depth, threads};
    const std::array panels = {Panel(locator_, dot_, 0, shape, thread_, lines(0)),
                               Panel(locator_, dot_, 1, shape, thread_, lines(1))};
    const Value length = locator_.count_units(Axes::inner(locator_.kernel()));
    builder_.loop(builder_.index(0), length, builder_.index(blocking_.depth), [&](Value start) {
      std::array tiles = {panels[0].fetch({batches_, corner_[0], start}),
                          panels[1].fetch({batches_, corner_[1], start})};
      builder_.when(start > 0, [&] { multiply_panels(); });
      dialect_.barrier(builder_);
      for (const int side : {0, 1}) panels[side].fill(tiles[side]);
      dialect_.barrier(builder_);
    });
    multiply_panels();
  }

  /// Runs `epilogue` at each point of the square, `most_points` at a time.
  void finish(std::span<const ir::ValueId> epilogue, int most_points) const {
    const int side = blocking_.side;
    dialect_.barrier(builder_);
    const Pointer own = shared_ + ((((slice() * side) + first_row()) * side) + first_column());
    for (int row = 0; row < blocking_.unit.rows; ++row) {
      for (int column = 0; column < blocking_.unit.columns; ++column) {
        (own + ((row * side) + column)).store(sums_.at(row, column).get());
      }
    }
    dialect_.barrier(builder_);

    const int points = std::min(most_points, side * side / threads);
    builder_.loop(thread_, thread_.like(side * side), thread_.like(points * threads), [&](Value first) {
      std::vector<Pack> packs;
      std::vector<Value> totals;
      for (int point = 0; point < points; ++point) {
        const Value place = first + (point * threads);
        const Pack row = locator_.locate(corner_[0] + convert(place / side, DType::i64), axes_[0], batches_);
        packs.push_back(locator_.locate(corner_[1] + convert(place % side, DType::i64), axes_[1], row));
        totals.push_back(sum_slices(shared_ + place));
      }
      Tile tile(locator_, std::move(packs));
      tile.bind(dot_, std::move(totals));
      tile.evaluate(epilogue);
    });
  }

 private:
  Lines lines(int side) const {
    return {shared_ + (std::int64_t{side} * blocking_.depth * blocking_.pitch()), blocking_.pitch()};
  }
  Value slice() const { return thread_ / blocking_.threads_per_slice(); }
  Value first_row() const {
    return thread_ % blocking_.threads_per_slice() / blocking_.threads_across() * blocking_.unit.rows;
  }
  Value first_column() const { return thread_ % blocking_.threads_across() * blocking_.unit.columns; }

  void multiply_panels() const {
    const int pitch = blocking_.slices() * blocking_.pitch();
    sums_.add_products({lines(0).at(slice(), first_row()), pitch},
                       {lines(1).at(slice(), first_column()), pitch}, blocking_.depth / blocking_.slices());
  }

  Value sum_slices(Pointer first) const {
    Value total = first.load();
    for (std::int64_t slice = 1; slice < blocking_.slices(); ++slice) {
      total = total + (first + (slice * blocking_.side * blocking_.side)).load();
    }
    return total;
  }

  const Locator& locator_;
  Builder& builder_;
  const Dialect& dialect_;
  Blocking blocking_;
  ir::ValueId dot_;
  // The rows, and then the columns.
  std::array<Axes, 2> axes_ = {Axes::of(locator_.kernel().code[dot_].rows),
                               Axes::of(locator_.kernel().code[dot_].columns)};
  std::array<Value, 2> corner_;
  Pack batches_;
  Value thread_;
  Pointer shared_;
  Sums sums_;
};

class Contraction final : public Schedule {
 public:
  Contraction(const ir::Kernel& kernel, const Dialect& dialect)
      : Schedule(kernel, dialect),
        dot_(ir::first_reduction(kernel)),
        epilogue_(ir::slice(kernel, ir::stores_of(kernel), {&dot_, 1})) {
    for (const int side : {0, 1}) {
      panel_points_ = affordable_points(kernel, ir::DotInput(kernel, dot_, side).code, panel_points_);
    }
    add_entry({.max_threads = threads});
    add_entry({.max_threads = threads});
  }

 private:
  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    constexpr int enough_blocks = 64;
    const auto points = [&](Axes axes) { return tiling().count_units(arguments, axes); };
    const Axes rows = Axes::of(kernel().code[dot_].rows);
    const auto count = [&](int entry) {
      return points({0, rows.first}) * ceil_divide(points(rows), sides[entry]) *
             ceil_divide(points(Axes::of(kernel().code[dot_].columns)), sides[entry]);
    };
    // A large square costs about as much as six small ones, so it has to replace more than that.
    const bool is_large = count(large_entry) >= enough_blocks && count(small_entry) > 6 * count(large_entry);
    const int entry = is_large ? large_entry : small_entry;
    return {.entry = entry, .blocks = count(entry), .threads = threads};
  }

  void emit(Locator& locator, int entry) const override {
    const int points = entry == large_entry ? std::min(panel_points_, 4) : panel_points_;
    const Blocking blocking = {*ir::find_unit(dialect().set.matrix_units, kernel().code[dot_].dtype),
                               sides[entry], points * threads / sides[entry]};
    const Square square(locator, dialect(), blocking, dot_);
    square.accumulate();
    square.finish(epilogue_, affordable_points(kernel(), epilogue_, 4));
  }

  ir::ValueId dot_;
  ir::Values epilogue_;
  int panel_points_ = 8;  ///< The elements of a panel that one thread evaluates, at most.
};

}  // namespace

std::unique_ptr<Schedule> schedule_contraction(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Contraction>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
