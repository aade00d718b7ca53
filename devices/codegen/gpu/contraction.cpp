// `contraction`: a block computes one square of the result.
//
// It walks the inner axes in steps. At each, it evaluates a panel of either factor, prologue included, into
// shared memory, and each thread multiplies out 4 x 4 results; the next panels are loading meanwhile. The
// sums then pass through shared memory to the epilogue, which so runs with neighbouring threads on
// neighbouring columns.
//
// There are two entry points. Large squares reuse each load the most. Small ones make many blocks out of a
// small result, and keep all their threads busy by giving each group of them a slice of every panel.

#include <algorithm>
#include <array>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/tile.h"
#include "ir/stages.h"

namespace frit::codegen::gpu {
namespace {

constexpr int threads = 256;
constexpr int thread_side = 4;
constexpr int large_entry = 0;
constexpr int small_entry = 1;
constexpr int large_side = 64;
constexpr int small_side = 16;

/// One input of the product.
struct Factor {
  ir::ValueId value = ir::no_value;
  std::vector<ir::ValueId> code;
  int axis = 0;                    ///< The one of M and N that it may vary along.
  bool adjacent_in_depth = false;  ///< Its neighbours in memory lie along the inner axes.
};

/// The sizes of one entry point.
struct Blocking {
  int side;
  int depth;  ///< Of a panel.

  int threads_across() const { return side / thread_side; }
  int threads_per_slice() const { return threads_across() * threads_across(); }
  int slices() const { return threads / threads_per_slice(); }
  /// A panel is `depth` lines, padded to spread a column over the banks and keep wide loads aligned.
  int line() const { return side + thread_side; }
  int shared_elements() const { return std::max(2 * depth * line(), slices() * side * side); }
};

/// What one thread of a block emits.
class Square {
 public:
  Square(Locator& locator, const Dialect& dialect, Blocking blocking, DType dtype)
      : locator_(locator),
        builder_(locator.builder()),
        dialect_(dialect),
        blocking_(blocking),
        thread_(convert(dialect.thread_index(builder_), DType::u32)),
        corner_(locator.locate(dialect.block_index(builder_), Axes::outer(locator.kernel()))),
        shared_(builder_.shared_array(dtype, blocking.shared_elements())) {
    locator.enter(corner_);
    for (Variable& sum : sums_) sum = Variable(builder_.constant(0, dtype));
  }

  void accumulate(const std::array<Factor, 2>& factors) const {
    const Value length = locator_.count_units(Axes::inner(locator_.kernel()));
    builder_.loop(builder_.index(0), length, builder_.index(blocking_.depth), [&](Value start) {
      std::array panels = {start_panel(factors[0], start), start_panel(factors[1], start)};
      builder_.when(start > 0, [&] { multiply_panels(); });
      dialect_.barrier(builder_);
      for (int i = 0; i < 2; ++i) finish_panel(factors[i], panels[i], panel(i));
      dialect_.barrier(builder_);
    });
    multiply_panels();
  }

  /// Runs `epilogue` at each point of the square, `most_points` at a time.
  void finish(ir::ValueId reduce, std::span<const ir::ValueId> epilogue, int most_points) const {
    const int side = blocking_.side;
    dialect_.barrier(builder_);
    const Pointer own = shared_ + ((((slice() * side) + first_row()) * side) + first_column());
    for (int row = 0; row < thread_side; ++row) {
      for (int column = 0; column < thread_side; ++column) {
        (own + ((row * side) + column)).store(sums_[(row * thread_side) + column].get());
      }
    }
    dialect_.barrier(builder_);

    const int points = std::min(most_points, side * side / threads);
    const int n_axis = locator_.kernel().outer_rank - 1;
    builder_.loop(thread_, thread_.like(side * side), thread_.like(points * threads), [&](Value first) {
      std::vector<Pack> packs;
      std::vector<Value> totals;
      for (int point = 0; point < points; ++point) {
        const Value place = first + (point * threads);
        packs.push_back(
            locator_.advance(locator_.advance(corner_, n_axis - 1, place / side), n_axis, place % side));
        totals.push_back(sum_slices(shared_ + place));
      }
      Tile tile(locator_, std::move(packs));
      tile.bind(reduce, std::move(totals));
      tile.evaluate(epilogue);
    });
  }

 private:
  /// Where in a panel one of the thread's elements lies.
  struct Place {
    Value across;
    Value deep;
  };

  Pointer panel(int factor) const {
    return shared_ + std::int64_t{factor} * blocking_.depth * blocking_.line();
  }
  Value slice() const { return thread_ / blocking_.threads_per_slice(); }
  Value first_row() const {
    return thread_ % blocking_.threads_per_slice() / blocking_.threads_across() * thread_side;
  }
  Value first_column() const { return thread_ % blocking_.threads_across() * thread_side; }

  Place place_of(const Factor& factor, int element) const {
    const int fast_extent = factor.adjacent_in_depth ? blocking_.depth : blocking_.side;
    const Value fast = thread_ % fast_extent;
    const Value slow = (thread_ / fast_extent) + (element * threads / fast_extent);
    return factor.adjacent_in_depth ? Place{slow, fast} : Place{fast, slow};
  }

  Tile start_panel(const Factor& factor, Value start) const {
    std::vector<Pack> packs;
    for (int element = 0; element < blocking_.side * blocking_.depth / threads; ++element) {
      const Place place = place_of(factor, element);
      packs.push_back(locator_.locate(start + convert(place.deep, DType::i64), Axes::inner(locator_.kernel()),
                                      locator_.advance(corner_, factor.axis, place.across)));
    }
    Tile tile(locator_, std::move(packs));
    tile.fetch(factor.code);
    return tile;
  }

  // Past the end both factors are 0, whatever their prologues would give.
  void finish_panel(const Factor& factor, Tile& tile, Pointer panel) const {
    tile.evaluate(factor.code);
    for (int element = 0; element < tile.pack_count(); ++element) {
      const Place place = place_of(factor, element);
      (panel + ((place.deep * blocking_.line()) + place.across))
          .store(select(tile.pack(element).exists, tile.get(factor.value, element), 0));
    }
  }

  void multiply_panels() const {
    const int line = blocking_.line();
    const Pointer left = panel(0) + ((slice() * line) + first_row());
    const Pointer right = panel(1) + ((slice() * line) + first_column());
    const Value end = builder_.index(std::int64_t{blocking_.depth} * line);
    builder_.loop(end.like(0), end, end.like(blocking_.slices() * line), [&](Value offset) {
      const Value rows = (left + offset).load(thread_side, {.alignment = wide_bytes});
      const Value columns = (right + offset).load(thread_side, {.alignment = wide_bytes});
      for (int i = 0; i < thread_side * thread_side; ++i) {
        sums_[i].set(fma(extract(rows, i / thread_side), extract(columns, i % thread_side), sums_[i].get()));
      }
    });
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
  Value thread_;
  Pack corner_;
  Pointer shared_;
  std::array<Variable, std::size_t{thread_side} * thread_side> sums_;
};

class Contraction final : public Schedule {
 public:
  Contraction(const ir::Kernel& kernel, const Dialect& dialect) : Schedule(kernel, dialect) {
    reduce_ = ir::first_reduction(kernel);
    const ir::Instruction& product = kernel.code[kernel.code[reduce_].inputs[0]];
    for (int i = 0; i < 2; ++i) {
      Factor& factor = factors_[i];
      factor.value = product.inputs[i];
      factor.code = ir::slice(kernel, std::array{factor.value});
      factor.axis = kernel.outer_rank - 2 + i;
      factor.adjacent_in_depth = std::ranges::any_of(factor.code, [&](ir::ValueId id) {
        return has_adjacent_lanes(kernel, kernel.code[id], kernel.rank() - 1);
      });
      panel_points_ = affordable_points(kernel, factor.code, panel_points_);
    }
    const ir::Stages stages = ir::order_stages(kernel, false);
    epilogue_ = ir::slice(kernel, stages.finish, reduce_);
    add_entry({.max_threads = threads, .block_side = large_side});
    add_entry({.max_threads = threads, .block_side = small_side});
  }

 private:
  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    constexpr int enough_blocks = 64;
    const auto count = [&](int entry) {
      return tiling(entry).count_units(kernel(), arguments, Axes::outer(kernel()));
    };
    // A large square costs about as much as six small ones, so it has to replace more than that.
    const bool is_large = count(large_entry) >= enough_blocks && count(small_entry) > 6 * count(large_entry);
    const int entry = is_large ? large_entry : small_entry;
    return {.entry = entry, .blocks = count(entry), .threads = threads};
  }

  void emit(Locator& locator, int entry) const override {
    const int side = tiling(entry).block_side;
    const int points = entry == large_entry ? std::min(panel_points_, 4) : panel_points_;
    const Square square(locator, dialect(), {.side = side, .depth = points * threads / side},
                        kernel().code[reduce_].dtype);
    square.accumulate(factors_);
    square.finish(reduce_, epilogue_, affordable_points(kernel(), epilogue_, 4));
  }

  ir::ValueId reduce_ = ir::no_value;
  std::array<Factor, 2> factors_;
  std::vector<ir::ValueId> epilogue_;
  int panel_points_ = 8;  ///< The elements of a panel that one thread evaluates, at most.
};

}  // namespace

std::unique_ptr<Schedule> schedule_contraction(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Contraction>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
