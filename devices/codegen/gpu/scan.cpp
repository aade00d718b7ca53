// `rows` with a scan: a team of threads takes each row, a pack for each member at a time.
//
// A member scans its own lanes. A butterfly then gives it the total of the members before it in its warp, and
// shared memory that of the warps before it. The total of the whole team is carried into the next step.

#include <algorithm>
#include <bit>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/tile.h"
#include "ir/slices.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

constexpr int block_threads = 256;

class Scan final : public Schedule {
 public:
  Scan(const ir::Kernel& kernel, const Dialect& dialect)
      : Schedule(kernel, dialect), stages_(ir::order_stages(kernel, false)) {
    const ir::Values& pass = stages_.passes.front().inner;
    const auto scan = std::ranges::find_if(pass, [&](ir::ValueId id) { return kernel.code[id].is_fold(); });
    terms_ = {pass.begin(), scan};
    scan_ = *scan;
    const int lane_axis = kernel.rank() - 1;
    add_entry({.max_threads = block_threads,
               .has_teams = true,
               .lane_axis = lane_axis,
               .lanes = pack_points(kernel, lane_axis, affordable_points(kernel, pass, 4)).lanes});
  }

 private:
  /// Of a group of threads.
  struct Sums {
    Variable before;  ///< The total of those before this one.
    Variable all;
  };

  Value combined(Value a, Value b) const { return combine(kernel().code[scan_], a, b); }

  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const std::int64_t rows = tiling().count_units(arguments, Axes::outer(kernel()));
    const auto team = static_cast<std::uint64_t>(
        std::min<std::int64_t>(tiling().count_units(arguments, Axes::inner(kernel())), block_threads));
    const auto bits = static_cast<int>(std::bit_width(team - 1));
    return {.blocks = ceil_divide(rows, block_threads >> bits), .threads = block_threads, .team_bits = bits};
  }

  void emit(Locator& locator, int /*entry*/) const override {
    Builder& builder = locator.builder();
    const Value thread = dialect().thread_index(builder);
    const Value bits = convert(locator.parameter(Parameter::Source::team_bits), DType::i32);
    const Value team = 1 << bits;
    const Value member = convert(thread & (team - 1), DType::i64);
    const Value row =
        (locator.block() * convert(block_threads >> bits, DType::i64)) + convert(thread >> bits, DType::i64);
    Tile outer(locator, {locator.locate(row, Axes::outer(kernel()))});
    outer.evaluate(stages_.passes.front().outer);

    const ir::Instruction& scan = kernel().code[scan_];
    const Value identity = identity_of(scan, builder);
    const Variable carried(identity);
    const Axes axes = Axes::inner(kernel());
    builder.loop(builder.index(0), locator.count_units(axes), convert(team, DType::i64), [&](Value first) {
      Tile tile(locator, {locator.locate(first + member, axes, outer.pack(0))}, &outer);
      tile.evaluate(terms_);
      std::vector<Value> running;
      for (int lane = 0; lane < tiling().lanes; ++lane) {
        const Value term =
            select(locator.exists(tile.pack(0), lane), tile.get(scan.inputs[0], 0, lane), identity);
        running.push_back(lane == 0 ? term : combined(running.back(), term));
      }
      const Sums sums = {Variable(identity), Variable(running.back())};
      scan_warp(sums, thread, lesser(team, team.like(dialect().warp_width())));
      builder.when(team > dialect().warp_width(), [&] { scan_warps(sums, thread, team); });
      const Value start = combined(carried.get(), sums.before.get());
      for (Value& value : running) value = combined(start, value);
      carried.set(combined(carried.get(), sums.all.get()));
      tile.bind(scan_, std::move(running));
      tile.evaluate(stages_.passes.front().inner);
    });
    if (stages_.finish.empty()) return;
    // A store may overwrite an outer value that the rest of the team loads.
    dialect().barrier(builder);
    builder.when(equal(member, 0), [&] { outer.evaluate(stages_.finish); });
  }

  void scan_warp(const Sums& sums, Value thread, Value width) const {
    const Variable bit(width.like(1));
    const auto step = [&] {
      const Value other = exchange(dialect(), sums.all.get(), bit.get());
      sums.before.set(
          select(equal(thread & bit.get(), 0), sums.before.get(), combined(other, sums.before.get())));
      sums.all.set(combined(sums.all.get(), other));
      bit.set(bit.get() << 1);
    };
    width.builder().loop_while([&] { return bit.get() < width; }, step);
  }

  void scan_warps(const Sums& sums, Value thread, Value team) const {
    Builder& builder = team.builder();
    const int width = dialect().warp_width();
    const Pointer totals = builder.shared_array(kernel().code[scan_].dtype, block_threads / width);
    const Value own = thread / width;
    (totals + own).store(sums.all.get(), {.mask = equal(thread % width, 0)});
    dialect().barrier(builder);
    sums.all.set(identity_of(kernel().code[scan_], builder));
    const Value first = (thread & -team) / width;
    builder.loop(first, first + (team / width), [&](Value warp) {
      sums.before.set(
          select(equal(warp, own), combined(sums.all.get(), sums.before.get()), sums.before.get()));
      sums.all.set(combined(sums.all.get(), (totals + warp).load()));
    });
    dialect().barrier(builder);
  }

  ir::Stages stages_;
  ir::Values terms_;  ///< The code before the scan.
  ir::ValueId scan_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_scan(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Scan>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
