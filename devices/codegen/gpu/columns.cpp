// `map` and `columns`: neighbouring threads take neighbouring outer points.
//
// A thread of a map takes several packs, a block's width apart. A thread of columns takes one, and walks the
// inner axes several steps at a time, so that it has as many loads in flight. When the columns are too few to
// fill the device and are only reduced, a team of threads shares each pack: its members lie a line of the
// block apart, take turns along the inner axes, and combine their results in shared memory.

#include <algorithm>
#include <bit>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/tile.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

constexpr int block_threads = 256;

/// Whether the inner axes may be walked in any order, and the partial results of a block fit in shared
/// memory.
bool allows_teams(const ir::Kernel& kernel, int lanes) {
  constexpr int max_partial_bytes = 32 << 10;
  int shared_bytes = 0;
  for (const ir::Instruction& instruction : kernel.code) {
    if (instruction.is_scatter() || instruction.step == ir::Step::scan) return false;
    if (instruction.reduces()) {
      shared_bytes += block_threads * lanes * size_of(instruction.dtype);
    }
  }
  return shared_bytes > 0 && shared_bytes <= max_partial_bytes;
}

class Columns final : public Schedule {
 public:
  Columns(const ir::Kernel& kernel, const Dialect& dialect)
      : Schedule(kernel, dialect), stages_(ir::order_stages(kernel, false)) {
    const bool is_map = stages_.passes.empty();
    int points = affordable_points(kernel, stages_.finish, is_map ? 8 : 16);
    for (const ir::Stage& pass : stages_.passes) points = affordable_points(kernel, pass.inner, points);
    const int lane_axis = kernel.outer_rank - 1;
    const Share share = pack_points(kernel, lane_axis, points);
    (is_map ? outer_packs_ : inner_packs_) = std::min(share.packs, is_map ? 4 : 8);
    add_entry({.max_threads = block_threads,
               .has_teams = allows_teams(kernel, share.lanes),
               .lane_axis = lane_axis,
               .lanes = share.lanes});
  }

 private:
  /// A thread's place in its block, all as i64.
  struct Place {
    Value width;  ///< Of a line of the block. Each line holds one member of every team.
    Value column;
    Value team_size;
    Value member;
  };

  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const std::int64_t units = tiling().count_units(arguments, Axes::outer(kernel()));
    const std::int64_t teams = ceil_divide(units, outer_packs_);
    const int team_bits = tiling().has_teams ? team_bits_for(teams, arguments) : 0;
    const auto wanted =
        static_cast<std::uint64_t>(std::max<std::int64_t>(teams << team_bits, dialect().warp_width()));
    // All parts have blocks of one size.
    const auto threads =
        kernel().max_parts != 0
            ? block_threads
            : static_cast<int>(std::min<std::uint64_t>(block_threads, std::bit_ceil(wanted)));
    return {.blocks = ceil_divide(teams, threads >> team_bits), .threads = threads, .team_bits = team_bits};
  }

  int team_bits_for(std::int64_t teams, std::span<const ir::Word> arguments) const {
    constexpr std::int64_t enough_threads = 1 << 16;
    constexpr std::int64_t coalesced_width = 8;
    const std::int64_t steps = tiling().count_steps(arguments, kernel());
    const std::int64_t size = std::min({ceil_divide(enough_threads, teams), ceil_divide(steps, inner_packs_),
                                        block_threads / std::min(teams, coalesced_width)});
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size))) - 1;
  }

  Place find_place(const Locator& locator) const {
    const Value thread = dialect().thread_index(locator.builder());
    const Value threads = locator.parameter(Parameter::Source::threads);
    if (!tiling().has_teams) return {threads, convert(thread, DType::i64), threads.like(1), threads.like(0)};
    const Value bits = locator.parameter(Parameter::Source::team_bits);
    const Value width = convert(threads >> bits, DType::i32);
    return {threads >> bits, convert(thread & (width - 1), DType::i64), 1 << bits,
            convert(thread / width, DType::i64)};
  }

  void emit(Locator& locator, int /*entry*/) const override {
    Builder& builder = locator.builder();
    const Place place = find_place(locator);
    const Value first = (locator.block() * place.width * outer_packs_) + place.column;
    const auto work = [&] {
      std::vector<Pack> packs(outer_packs_);
      for (int pack = 0; pack < outer_packs_; ++pack) {
        packs[pack] = locator.locate(first + (place.width * pack), Axes::outer(kernel()));
      }
      bound_loop(locator, packs.front());
      Tile outer(locator, std::move(packs));
      for (const ir::Stage& pass : stages_.passes) walk(locator, outer, pass, place);
      builder.when(equal(place.member, 0), [&] { outer.evaluate(stages_.finish); });
    };
    if (tiling().has_teams) {
      work();
    } else {
      builder.when(first < locator.count_units(Axes::outer(kernel())), work);
    }
  }

  void walk(const Locator& locator, Tile& outer, const ir::Stage& pass, const Place& place) const {
    Builder& builder = locator.builder();
    outer.evaluate(pass.outer);
    const Folds folds = start_folds(locator, pass.inner);
    const Totals sums(locator, folds);
    const Axes axes = Axes::inner(kernel());
    const Value start = place.member * inner_packs_;
    builder.loop(start, locator.count_units(axes), place.team_size * inner_packs_, [&](Value first) {
      std::vector<Pack> packs(inner_packs_);
      for (int pack = 0; pack < inner_packs_; ++pack) {
        packs[pack] = locator.locate(first + pack, axes, outer.pack(0));
      }
      Tile(locator, std::move(packs), &outer).evaluate(pass.inner, folds);
      sums.carry();
    });
    sums.finish();
    if (tiling().has_teams) builder.when(place.team_size > 1, [&] { combine_team(folds, place); });
    for (const auto& [id, lanes] : folds) {
      std::vector<Value> totals(lanes.size());
      std::ranges::transform(lanes, totals.begin(), &Variable::get);
      outer.bind(id, std::move(totals));
    }
  }

  /// Folds the far half of the lines onto the near half until one is left, which every member then reads.
  void combine_team(const Folds& folds, const Place& place) const {
    struct Partial {
      const ir::Instruction* reduce;
      Variable value;
      Pointer column;
    };
    Builder& builder = place.width.builder();
    std::vector<Partial> partials;
    for (const auto& [id, lanes] : folds) {
      for (const Variable& lane : lanes) {
        const Pointer array = builder.shared_array(kernel().code[id].dtype, block_threads);
        partials.push_back({&kernel().code[id], lane, array + place.column});
      }
    }
    const Value own = place.member * place.width;
    for (const auto& [reduce, value, column] : partials) (column + own).store(value.get());
    dialect().barrier(builder);

    const Variable half(place.team_size >> 1);
    const auto halve = [&] {
      builder.when(place.member < half.get(), [&] {
        for (const auto& [reduce, value, column] : partials) {
          value.set(combine(*reduce, value.get(), (column + (own + (half.get() * place.width))).load()));
          (column + own).store(value.get());
        }
      });
      dialect().barrier(builder);
      half.set(half.get() >> 1);
    };
    builder.loop_while([&] { return half.get() > 0; }, halve);
    for (const auto& [reduce, value, column] : partials) value.set(column.load());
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
