// `rows`: a team of threads shares each row, and combines its partial results after each pass.
//
// The launch sizes the team by the row's length: a power of two within a warp, so that a block holds many
// short rows, or else a whole block. If the row is bounded and the kernel is light enough, the team covers it
// in one step and every value stays in a register from pass to pass. Otherwise each pass loops over the row
// and computes what it needs again.

#include <algorithm>
#include <bit>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/tile.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

constexpr int largest_team = max_block_threads;
constexpr int usual_block = 128;

/// The points of a bounded row that each thread would hold; 0 if the row cannot stay in registers.
int resident_points(const ir::Kernel& kernel) {
  constexpr int max_registers = 96;
  constexpr int max_cost = 4096;
  const int points = std::clamp(static_cast<int>(std::bit_ceil(kernel.row_bound / 128U)), 4, 16);
  if (kernel.row_bound == 0 || kernel.row_bound > points * largest_team || kernel.inner_rank != 1) return 0;

  const ir::Stages stages = ir::order_stages(kernel, true);
  int registers = 0;
  int cost = 0;
  for (const ir::Stage& pass : stages.passes) {
    cost += ir::cost_of(kernel, pass.inner);
    for (const ir::ValueId id : pass.kept) registers += registers_for(kernel.code[id].dtype);
  }
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    const bool is_inner = (stages.varies[id] & kernel.inner_axes()) != 0;
    if (is_inner && kernel.code[id].step == ir::Step::load) registers += registers_for(kernel.code[id].dtype);
  }
  return points * registers <= max_registers && points * cost <= max_cost ? points : 0;
}

class Rows final : public Schedule {
 public:
  Rows(const ir::Kernel& kernel, const Dialect& dialect)
      : Schedule(kernel, dialect), stages_(ir::order_stages(kernel, false)) {
    int points = resident_points(kernel);
    is_resident_ = points != 0;
    if (is_resident_) {
      max_team_ =
          static_cast<int>(std::bit_ceil(static_cast<unsigned>(ceil_divide(kernel.row_bound, points))));
    } else {
      points = kernel.loop.has_segments() ? 4 : 16;
      for (const ir::Stage& pass : stages_.passes) points = affordable_points(kernel, pass.inner, points);
      // Along several axes, each pack holds addresses of its own.
      if (kernel.inner_rank > 1) points = (points + 1) / 2;
    }
    const int lane_axis = kernel.rank() - 1;
    const Share share = pack_points(kernel, lane_axis, points);
    packs_ = share.packs;
    add_entry({.max_threads = std::max(max_team_, usual_block),
               .has_teams = true,
               .lane_axis = lane_axis,
               .lanes = share.lanes});
  }

 private:
  /// The threads that share a row, and this one's place among them; both i32.
  struct Team {
    Value size;
    Value member;
  };

  /// A thread's part of one reduction.
  struct Partial {
    ir::ValueId id;
    Variable value;
  };

  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    // With this many rows the device is full anyway, and smaller teams spend less of their time combining.
    constexpr int plenty_of_rows = 2048;
    const std::int64_t rows = tiling().count_units(arguments, Axes::outer(kernel()));
    const std::int64_t units = tiling().count_steps(arguments, kernel());
    const int limit = !is_resident_ && rows >= plenty_of_rows ? usual_block : max_team_;
    const std::int64_t team = std::min<std::int64_t>(ceil_divide(units, packs_), limit);
    const auto team_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(team - 1)));
    const int warp = dialect().warp_width();
    if (kernel().max_parts != 0) {
      // All parts have blocks of one size.
      const int threads = max_team_ > warp ? max_team_ : usual_block;
      const int bits = team > warp ? last_bit(threads) : team_bits;
      return {.blocks = ceil_divide(rows, threads >> bits), .threads = threads, .team_bits = bits};
    }
    if (team > warp) {
      return {.blocks = rows, .threads = static_cast<int>(round_up(team, warp)), .team_bits = team_bits};
    }
    const auto threads = std::min<std::int64_t>(usual_block, round_up(rows << team_bits, warp));
    return {.blocks = ceil_divide(rows, threads >> team_bits),
            .threads = static_cast<int>(threads),
            .team_bits = team_bits};
  }

  void emit(Locator& locator, int /*entry*/) const override {
    Builder& builder = locator.builder();
    const Value thread = dialect().thread_index(builder);
    const Value threads = convert(locator.parameter(Parameter::Source::threads), DType::i32);
    const Value bits = convert(locator.parameter(Parameter::Source::team_bits), DType::i32);
    const Team team = {.size = lesser(1 << bits, threads), .member = thread & ((1 << bits) - 1)};
    const Value rows_per_block = convert(greater(threads >> bits, bits.like(1)), DType::i64);
    const Value row = (locator.block() * rows_per_block) + convert(thread >> bits, DType::i64);

    Tile outer(locator, {locator.locate(row, Axes::outer(kernel()))});
    bound_loop(locator, outer.pack(0));
    const Value member = convert(team.member, DType::i64);
    const Value team_size = convert(team.size, DType::i64);
    const auto tile_from = [&](Value first) {
      std::vector<Pack> packs(packs_);
      for (int pack = 0; pack < packs_; ++pack) {
        packs[pack] = locator.locate(first + (team_size * pack), Axes::inner(kernel()), outer.pack(0));
      }
      return Tile(locator, std::move(packs), &outer);
    };

    Tile resident = tile_from(member);
    for (const ir::Stage& pass : stages_.passes) {
      outer.evaluate(pass.outer);
      const Folds folds = start_folds(locator, pass.inner);
      if (is_resident_) {
        resident.evaluate(pass.inner, folds);
      } else {
        const Totals totals(locator, folds);
        builder.loop(member, locator.count_units(Axes::inner(kernel())), team_size * packs_,
                     [&](Value first) {
                       tile_from(first).evaluate(pass.inner, folds);
                       totals.carry();
                     });
        totals.finish();
      }
      for (const Partial& total : combine_team(folds, team)) outer.bind(total.id, {total.value.get()});
    }
    if (stages_.finish.empty()) return;
    // A store may overwrite an outer value that the rest of the team loads.
    dialect().barrier(builder);
    builder.when(equal(team.member, 0), [&] { outer.evaluate(stages_.finish); });
  }

  /// Leaves every member with the totals.
  std::vector<Partial> combine_team(const Folds& folds, const Team& team) const {
    std::vector<Partial> partials;
    for (const auto& [id, lanes] : folds) {
      Value total = lanes.front().get();
      for (const Variable& lane : std::span(lanes).subspan(1)) {
        total = combine(kernel().code[id], total, lane.get());
      }
      partials.push_back({id, Variable(total)});
    }
    if (partials.empty()) return partials;
    const Value warp = team.size.like(dialect().warp_width());
    combine_neighbours(partials, lesser(team.size, warp));
    if (max_team_ > dialect().warp_width()) {
      warp.builder().when(team.size > warp, [&] { combine_warps(partials, team); });
    }
    return partials;
  }

  /// A butterfly within each group of `width` threads, a power of two.
  void combine_neighbours(std::span<const Partial> partials, Value width) const {
    const Variable bit(width >> 1);
    const auto step = [&] {
      for (const auto& [id, value] : partials) {
        value.set(combine(kernel().code[id], value.get(), exchange(dialect(), value.get(), bit.get())));
      }
      bit.set(bit.get() >> 1);
    };
    width.builder().loop_while([&] { return bit.get() > 0; }, step);
  }

  /// Each warp publishes its total, and then every warp folds them all.
  void combine_warps(std::span<const Partial> partials, const Team& team) const {
    Builder& builder = team.size.builder();
    const int warp = dialect().warp_width();
    const int most_warps = max_team_ / warp;
    std::vector<Pointer> totals;
    for (const auto& [id, value] : partials) {
      totals.push_back(builder.shared_array(kernel().code[id].dtype, most_warps));
      (totals.back() + (team.member / warp)).store(value.get(), {.mask = equal(team.member % warp, 0)});
    }
    dialect().barrier(builder);
    const int width = std::min(most_warps, warp);
    for (std::size_t i = 0; i < partials.size(); ++i) {
      const ir::Instruction& reduce = kernel().code[partials[i].id];
      const Variable& value = partials[i].value;
      value.set(identity_of(reduce, builder));
      builder.loop(team.member % width, team.size / warp, team.size.like(width), [&](Value source) {
        value.set(combine(reduce, value.get(), (totals[i] + source).load()));
      });
    }
    combine_neighbours(partials, team.size.like(width));
  }

  ir::Stages stages_;
  bool is_resident_ = false;
  int max_team_ = largest_team;
  int packs_ = 1;
};

}  // namespace

std::unique_ptr<Schedule> schedule_rows(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Rows>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
