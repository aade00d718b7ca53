// A `map` with an input that is transposed: a block takes a square, and turns that input in shared memory. So
// neighbouring threads load neighbours, and store neighbours too.

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/tile.h"
#include "ir/slices.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

constexpr int block_threads = 256;

class TurningMap final : public Schedule {
 public:
  TurningMap(const ir::Kernel& kernel, const Dialect& dialect)
      : Schedule(kernel, dialect), side_(kernel.tile.rows), last_(kernel.rank() - 1) {
    int bytes = 0;
    for (const ir::ValueId id : ir::all_values(kernel)) {
      const std::optional<int> axis = ir::turned_axis(kernel, kernel.code[id]);
      if (!axis || (!loads_.empty() && *axis != turned_)) continue;
      bytes += side_ * pitch() * size_of(ir::compute_dtype(kernel.code[id].dtype));
      if (bytes > max_shared_bytes) break;
      turned_ = *axis;
      loads_.push_back(id);
    }
    code_ = ir::slice(kernel, ir::stores_of(kernel), loads_);
    add_entry({.max_threads = block_threads});
  }

 private:
  int pitch() const { return side_ + 1; }

  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const auto points = [&](Axes axes) { return tiling().count_units(arguments, axes); };
    return {.blocks = points({0, turned_}) * ceil_divide(points({turned_, turned_ + 1}), side_) *
                      points({turned_ + 1, last_}) * ceil_divide(points({last_, last_ + 1}), side_),
            .threads = block_threads};
  }

  void emit(Locator& locator, int /*entry*/) const override {
    Builder& builder = locator.builder();
    const std::array<Axes, 2> sides = {{{turned_, turned_ + 1}, {last_, last_ + 1}}};
    std::array<Value, 2> corner;
    Value rest = locator.block();
    const auto take = [&](Value count) { return std::exchange(rest, rest / count) % count; };
    for (const int side : {1, 0})
      corner[side] = take((locator.count_units(sides[side]) + (side_ - 1)) / side_) * side_;
    const Axes between = {turned_ + 1, last_};
    const Pack inner = locator.locate(take(locator.count_units(between)), between);
    const Pack batches = locator.locate(rest, {0, turned_}, inner);

    const Value thread = convert(dialect().thread_index(builder), DType::u32);
    const int lines = block_threads / side_;
    // Neighbouring threads lie along one side, and each goes along the other.
    const auto sweep = [&](int along, std::span<const ir::ValueId> code, const auto& visit) {
      const int count = affordable_points(kernel(), code, side_ / lines);
      builder.loop(thread / side_, thread.like(side_), thread.like(count * lines), [&](Value first) {
        std::vector<Pack> packs(count, batches);
        std::vector<Value> places;
        for (int i = 0; i < count; ++i) {
          std::array<Value, 2> at = {thread % side_, first + (i * lines)};
          if (along == 1) std::swap(at[0], at[1]);
          for (const int side : {0, 1})
            packs[i] = locator.locate(corner[side] + convert(at[side], DType::i64), sides[side], packs[i]);
          places.push_back((at[0] * pitch()) + at[1]);
        }
        Tile tile(locator, std::move(packs));
        visit(tile, places);
      });
    };

    std::map<ir::ValueId, Pointer> squares;
    for (const ir::ValueId id : loads_)
      squares[id] = builder.shared_array(ir::compute_dtype(kernel().code[id].dtype), side_ * pitch());
    sweep(0, loads_, [&](Tile& tile, std::span<const Value> places) {
      tile.evaluate(loads_);
      for (const auto& [id, square] : squares) {
        for (int i = 0; i < tile.pack_count(); ++i) (square + places[i]).store(tile.get(id, i));
      }
    });
    dialect().barrier(builder);
    sweep(1, code_, [&](Tile& tile, std::span<const Value> places) {
      for (const auto& [id, square] : squares) {
        std::vector<Value> points;
        for (const Value& place : places) points.push_back((square + place).load());
        tile.bind(id, std::move(points));
      }
      tile.evaluate(code_);
    });
  }

  int side_;
  int last_;
  int turned_ = 0;    ///< The axis.
  ir::Values loads_;  ///< Those that are turned.
  ir::Values code_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_turning_map(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<TurningMap>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
