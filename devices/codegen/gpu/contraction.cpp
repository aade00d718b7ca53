// `contraction`: a block computes one tile of the result.
//
// It walks the inner axes a panel at a time. Panels pass through a ring in shared memory, so the next ones
// are loading while it multiplies. The sums then pass through the same memory to the epilogue, which so runs
// with neighbouring threads on neighbouring columns.
//
// One entry point takes any launch. Another makes wide accesses, if all are aligned. Both give the same bits.

#include <algorithm>
#include <array>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/panel.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

constexpr int large_side = 128;

/// A small tile keeps all its threads busy by giving each group of them a slice of every panel.
Blocking blocking_for(const ir::Kernel& kernel, const ir::Instruction& dot, const Dialect& dialect) {
  const ir::Tile tile = kernel.tile;
  if (const ir::TensorUnit* unit = ir::find_unit(dialect.set.tensor_units, kernel, dot)) {
    const int warps = tile.rows == large_side ? 8 : 4;
    const int down = std::min(tile.rows / ir::TensorUnit::rows, 2);
    const int across = std::min(tile.columns / ir::TensorUnit::rows, warps / down);
    return {unit, dot.dtype, tile, down, across, warps / down / across};
  }
  constexpr int side = 16;
  const ir::MatrixUnit& least = *ir::find_unit(dialect.set.matrix_units, dot.dtype);
  const int down = std::min(tile.rows / least.rows, side);
  const int across = std::min(tile.columns / least.columns, side);
  return {nullptr, dot.dtype, tile, down, across, side * side / down / across};
}

/// The sizes of one entry point.
struct Design {
  Design(const ir::Kernel& kernel, const Dialect& dialect, bool is_wide)
      : dot(ir::first_reduction(kernel)),
        blocking(blocking_for(kernel, kernel.code[dot], dialect)),
        epilogue(ir::slice(kernel, ir::stores_of(kernel), {&dot, 1})),
        epilogue_points(affordable_points(kernel, epilogue, 4)) {
    const auto cut_panels = [&](int depth) {
      panels = {Panel(kernel, dialect, blocking, dot, 0, depth, is_wide),
                Panel(kernel, dialect, blocking, dot, 1, depth, is_wide)};
    };
    if (blocking.unit == nullptr) {
      cut_panels(blocking.slices > 1 ? 256 / size_of(blocking.dtype) : 16);
    } else {
      // Whole cache lines, where a thread can take them in few accesses and the ring stays small.
      const int size = size_of(blocking.unit->inputs[0]);
      const int least = std::max(64, ir::TensorUnit::depth_bytes * blocking.slices) / size;
      cut_panels(2 * least);
      if (blocking.tile.rows == large_side || !std::ranges::all_of(panels, &Panel::is_wide))
        cut_panels(least);
    }
    if (!is_wide) return;
    wide_results = wide_accesses(kernel, epilogue, kernel.outer_rank - 1);
    if (!wide_results.empty()) results = {kernel.outer_rank - 1, epilogue_points};
  }

  bool is_wide() const { return results.lanes > 1 || std::ranges::any_of(panels, &Panel::is_wide); }

  int stages() const { return std::ranges::any_of(panels, &Panel::is_copied) ? 3 : 2; }
  int stage_bytes() const { return panels[0].layout().bytes() + panels[1].layout().bytes(); }
  /// The rows that pass to the epilogue at a time, and the distance between them.
  int strip_rows() const { return std::min(blocking.tile.rows, 64); }
  int strip_pitch() const { return blocking.tile.columns + (blocking.unit != nullptr ? 8 : 4); }
  int shared_bytes() const {
    return std::max(stages() * stage_bytes(),
                    blocking.slices * strip_rows() * strip_pitch() * size_of(blocking.dtype));
  }

  ir::ValueId dot;
  Blocking blocking;
  std::vector<Panel> panels;
  ir::Values epilogue;
  int epilogue_points;
  Run results;
  ir::Values wide_results;
};

/// What one thread of a block emits.
class Product {
 public:
  Product(Locator& locator, const Dialect& dialect, const Design& design)
      : locator_(locator), dialect_(dialect), design_(design) {
    Value rest = locator.block();
    for (const int side : {1, 0}) {
      const int extent = design.panels[side].layout().side;
      const Value tiles = (locator.count_units(axes_[side]) + (extent - 1)) / extent;
      corner_[side] = rest % tiles * extent;
      rest = rest / tiles;
    }
    batches_ = locator.locate(rest, {0, axes_[0].first});
    bound_loop(locator, batches_);
  }

  /// Step `k` brings in panel `k`, and multiplies the one that is next to be overwritten.
  void accumulate() const {
    const int depth = design_.panels[0].layout().depth;
    const int lag = design_.stages() - 1;
    const Value steps = (locator_.count_units(Axes::inner(locator_.kernel())) + (depth - 1)) / depth;
    const auto multiply = [&](Value step) { sums_.add_products(lines(step, 0), lines(step, 1)); };
    builder_.loop(builder_.index(0), steps, [&](Value step) {
      await(lag - 1);
      const auto start = [&](int side) {
        return design_.panels[side].start(locator_, worker_, {batches_, corner_[side], step * depth},
                                          lines(step, side));
      };
      const std::array fills = {start(0), start(1)};
      if (lag > 1) dialect_.tensor_cores->commit(builder_);
      builder_.when(step >= lag, [&] { multiply(step - lag); });
      for (const auto& fill : fills) fill();
    });
    await(0);
    builder_.loop(greater(steps - lag, steps.like(0)), steps, multiply);
  }

  void finish() const {
    const Value first = worker_.thread.like(0);
    const Value rows = first.like(design_.blocking.tile.rows);
    builder_.loop(first, rows, first.like(design_.strip_rows()), [&](Value strip) {
      dialect_.barrier(builder_);
      store_sums(strip);
      dialect_.barrier(builder_);
      run_epilogue(strip);
    });
  }

 private:
  Pointer shared_memory() const {
    if (design_.blocking.unit != nullptr) return dialect_.tensor_cores->launch_memory(builder_);
    const DType dtype = design_.blocking.dtype;
    return builder_.shared_array(dtype, design_.shared_bytes() / size_of(dtype));
  }

  Lines lines(Value step, int side) const {
    const Value stage = convert(step, DType::u32) % design_.stages();
    const int before = side == 0 ? 0 : design_.panels[0].layout().bytes();
    const int size = size_of(shared_.element());
    return {shared_ + (stage * (design_.stage_bytes() / size)) + (before / size),
            design_.panels[side].layout()};
  }

  /// For the block, and for all of its copies but that many groups.
  void await(int groups) const {
    if (design_.stages() > 2) dialect_.tensor_cores->await(builder_, groups);
    dialect_.barrier(builder_);
  }

  Pointer in_strip(Value row, Value column) const {
    return shared_.as(design_.blocking.dtype) + ((row * design_.strip_pitch()) + column);
  }

  void store_sums(Value strip) const {
    const Places& columns = worker_.columns;
    const int alignment = std::min(wide_bytes, columns.run * size_of(design_.blocking.dtype));
    for (int i = 0; i < worker_.rows.count; ++i) {
      const Value row = worker_.rows.first + worker_.rows.distance(i) - strip;
      builder_.when(row < design_.strip_rows(), [&] {
        const Pointer own = in_strip((worker_.slice * design_.strip_rows()) + row, columns.first);
        for (int j = 0; j < columns.count; j += columns.run) {
          Value run = splat(sums_.at(i, j).get(), columns.run);
          for (int lane = 1; lane < columns.run; ++lane) run = insert(run, lane, sums_.at(i, j + lane).get());
          (own + columns.distance(j)).store(run, {.alignment = alignment});
        }
      });
    }
  }

  /// A thread keeps its columns, and goes down the rows.
  void run_epilogue(Value strip) const {
    const int lanes = design_.results.lanes;
    const int across = design_.blocking.tile.columns / lanes;
    const int down = design_.blocking.threads(dialect_) / across;
    const int count = std::clamp(design_.strip_rows() / down, 1, design_.epilogue_points / lanes);
    const Value column = worker_.thread % across * lanes;
    Pack columns = locator_.locate(corner_[1] + convert(column, DType::i64), axes_[1], batches_);
    columns.run = design_.results;
    const Value end = strip.like(design_.strip_rows());
    builder_.loop(worker_.thread / across, end, end.like(count * down), [&](Value first) {
      std::vector<Pack> packs;
      std::vector<Value> totals;
      for (int i = 0; i < count; ++i) {
        const Value row = first + (i * down);
        packs.push_back(locator_.locate(corner_[0] + convert(strip + row, DType::i64), axes_[0], columns));
        std::ranges::copy(sum_slices(in_strip(row, column), lanes), std::back_inserter(totals));
      }
      Tile tile(locator_, std::move(packs));
      tile.bind(design_.dot, std::move(totals));
      tile.evaluate(design_.epilogue);
    });
  }

  std::vector<Value> sum_slices(Pointer first, int lanes) const {
    const int alignment = std::min(wide_bytes, lanes * size_of(first.element()));
    std::vector<Value> totals(lanes);
    for (std::int64_t slice = 0; slice < design_.blocking.slices; ++slice) {
      const Value run = (first + (slice * design_.strip_rows() * design_.strip_pitch()))
                            .load(lanes, {.alignment = alignment});
      for (int lane = 0; lane < lanes; ++lane)
        totals[lane] = slice == 0 ? extract(run, lane) : totals[lane] + extract(run, lane);
    }
    return totals;
  }

  const Locator& locator_;
  const Dialect& dialect_;
  const Design& design_;
  Builder& builder_ = locator_.builder();
  // The rows, and then the columns.
  std::array<Axes, 2> axes_ = {Axes::of(locator_.kernel().code[design_.dot].rows),
                               Axes::of(locator_.kernel().code[design_.dot].columns)};
  std::array<Value, 2> corner_;
  Pack batches_;
  Worker worker_{builder_, dialect_, design_.blocking};
  Pointer shared_ = shared_memory();
  Sums sums_{worker_};
};

class Contraction final : public Schedule {
 public:
  Contraction(const ir::Kernel& model, const Dialect& dialect) : Schedule(model, dialect) {
    for (const bool is_wide : {false, true}) {
      const Design design(kernel(), dialect, is_wide);
      if (design.is_wide() != is_wide) continue;
      designs_.push_back(design);
      add_entry({.max_threads = design.blocking.threads(dialect),
                 .shared_bytes = design.blocking.unit != nullptr ? design.shared_bytes() : 0});
    }
  }

 private:
  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const Design& widest = designs_.back();
    const bool fits = widest.results.fits(kernel(), widest.wide_results, arguments) &&
                      widest.panels[0].fits(arguments) && widest.panels[1].fits(arguments);
    const auto points = [&](Axes axes) { return tiling().count_units(arguments, axes); };
    const Axes rows = Axes::of(kernel().code[widest.dot].rows);
    const Axes columns = Axes::of(kernel().code[widest.dot].columns);
    return {.entry = fits ? entry_count() - 1 : 0,
            .blocks = points({0, rows.first}) * ceil_divide(points(rows), kernel().tile.rows) *
                      ceil_divide(points(columns), kernel().tile.columns),
            .threads = tiling().max_threads};
  }

  void emit(Locator& locator, int entry) const override {
    const Product product(locator, dialect(), designs_[entry]);
    product.accumulate();
    product.finish();
  }

  std::vector<Design> designs_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_contraction(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Contraction>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
