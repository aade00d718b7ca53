#include "devices/codegen/gpu/tile.h"

#include <algorithm>

#include "devices/codegen/scalar_ops.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

using ir::Step;
using ir::ValueId;

// Booleans move as bytes, so that no vector is ever computed on.
DType stored_dtype(DType dtype) { return dtype == DType::boolean ? DType::u8 : memory_dtype(dtype); }

Value decode(Value stored, DType dtype) {
  return dtype == DType::boolean ? not_equal(stored, 0) : from_memory(stored, dtype);
}

Value encode(Value value, DType dtype) {
  return dtype == DType::boolean ? convert(value, DType::u8) : to_memory(value, dtype);
}

}  // namespace

Folds start_folds(const Locator& locator, std::span<const ValueId> values) {
  Folds folds;
  for (const ValueId id : values) {
    const ir::Instruction& instruction = locator.kernel().code[id];
    if (instruction.step != Step::reduce && instruction.step != Step::scan) continue;
    for (int lane = 0; lane < locator.tiling().lanes; ++lane) {
      folds[id].emplace_back(identity_of(instruction, locator.builder()));
    }
  }
  return folds;
}

Totals::Totals(const Locator& locator, const Folds& folds) {
  for (const auto& [id, lanes] : folds) {
    if (!is_float_sum(locator.kernel().code[id])) continue;
    for (const Variable& run : lanes) sums_.push_back({Variable(run.get()), run});
  }
}

void Totals::carry() const {
  for (const auto& [total, run] : sums_) {
    const CarriedSum sum = codegen::carry({total.get(), run.get()});
    total.set(sum.total);
    run.set(sum.run);
  }
}

void Totals::finish() const {
  for (const auto& [total, run] : sums_) run.set(total.get() + run.get());
}

Tile::Tile(const Locator& locator, std::vector<Pack> packs, const Tile* enclosing)
    : locator_(locator),
      packs_(std::move(packs)),
      enclosing_(enclosing),
      lanes_(locator.lanes_of(packs_.front())),
      varies_(ir::varying_axes(locator.kernel())),
      values_(varies_.size()) {}

Value Tile::get(ValueId id, int pack, int lane) const {
  if (!values_[id].empty()) return values_[id][(pack * lanes_) + lane];
  return enclosing_->values_[id].at(enclosing_->lanes_ > 1 ? lane : 0);
}

Value Tile::input(ValueId id, int input, Point point) const {
  return get(instruction(id).inputs[input], point.pack, point.lane);
}

bool Tile::is_wide(ValueId id) const {
  return lanes_ > 1 && has_adjacent_lanes(locator_.kernel(), instruction(id), locator_.tiling().lane_axis);
}

Pointer Tile::address(ValueId id, Point point) const {
  const ir::Instruction& access = instruction(id);
  const Value base = locator_.argument(locator_.kernel().base_argument(access.slot));
  const Pointer element = locator_.builder().pointer(base, stored_dtype(access.dtype)) +
                          locator_.offset(access.slot, packs_[point.pack], point.lane);
  const int moved_by = access.step == Step::store ? 1 : 0;
  if (access.step == Step::check || access.inputs[moved_by] == ir::no_value) return element;
  return element + input(id, moved_by, point);
}

void Tile::fetch(std::span<const ValueId> values) {
  std::vector<ValueId> wide;
  for (const ValueId id : values) {
    const bool is_ready = instruction(id).step == Step::load && instruction(id).inputs[0] == ir::no_value;
    if (!is_ready || !values_[id].empty()) continue;
    if (is_wide(id)) {
      wide.push_back(id);
    } else {
      run(id, {});
    }
  }
  if (!wide.empty()) load_packs(wide);
}

void Tile::evaluate(std::span<const ValueId> values, const Folds& folds) {
  if (lanes_ > 1) fetch(values);
  std::vector<ValueId> wide_stores;
  for (const ValueId id : values) {
    if (!values_[id].empty()) continue;
    if (is_wide(id)) {
      wide_stores.push_back(id);
    } else {
      run(id, folds);
    }
  }
  if (!wide_stores.empty()) store_packs(wide_stores);
}

void Tile::run(ValueId id, const Folds& folds) {
  const bool is_reduce = instruction(id).step == Step::reduce;
  const bool lanes_differ = lanes_ > 1 && (is_reduce || has_bit(varies_[id], locator_.tiling().lane_axis));
  std::vector<Value> points;
  for (int pack = 0; pack < pack_count(); ++pack) {
    for (int lane = 0; lane < lanes_; ++lane) {
      points.push_back(lane == 0 || lanes_differ ? run_at(id, {pack, lane}, folds) : points.back());
    }
  }
  // A reduction's value is not known until the schedule has combined its folds.
  if (!is_reduce) bind(id, std::move(points));
}

Value Tile::run_at(ValueId id, Point point, const Folds& folds) const {
  const ir::Kernel& kernel = locator_.kernel();
  const ir::Instruction& step = instruction(id);
  switch (step.step) {
    case Step::scalar:
      return from_word(convert(locator_.argument(kernel.scalar_argument(step.slot)), DType::u64), step.dtype);
    case Step::position:
      return locator_.argument(kernel.base_argument(step.slot)) +
             locator_.offset(step.slot, packs_[point.pack], point.lane);
    case Step::load: return decode(address(id, point).load(), step.dtype);
    case Step::compute: return compute(id, point);
    case Step::check: return check(id, point);
    case Step::reduce:
    case Step::scan: return fold(id, point, folds.at(id)[point.lane]);
    case Step::store: store(id, point);
  }
  return {};
}

Value Tile::compute(ValueId id, Point point) const {
  const ir::Instruction& step = instruction(id);
  std::vector<Value> inputs;
  for (const ValueId input : step.inputs) {
    if (input != ir::no_value) inputs.push_back(get(input, point.pack, point.lane));
  }
  return emit_compute(locator_.kernel(), step, inputs);
}

Value Tile::check(ValueId id, Point point) const {
  const Value index = input(id, 0, point);
  const Value is_good = convert(index, DType::u64) < convert(input(id, 1, point), DType::u64);
  locator_.builder().rarely(~is_good & exists(point), [&] {
    const Pointer report = address(id, point);
    report.store(index.like(1));
    (report + 1).store(index);
  });
  return select(is_good, index, 0);
}

Value Tile::fold(ValueId id, Point point, const Variable& running) const {
  const ir::Instruction& step = instruction(id);
  const ValueId term = step.inputs[0];
  const bool contracts = step.step == Step::reduce && step.op == OpCode::add && is_float(step.dtype) &&
                         instruction(term).contractible;
  const Value before = running.get();
  const Value after = contracts ? fma(input(term, 0, point), input(term, 1, point), before)
                                : combine(step, before, input(id, 0, point));
  running.set(select(exists(point), after, before));
  return after;
}

void Tile::store(ValueId id, Point point) const {
  const ir::Instruction& step = instruction(id);
  locator_.builder().when(exists(point), [&] {
    const Pointer element = address(id, point);
    Value value = input(id, 0, point);
    if (step.op == OpCode::add) value = combine(step, decode(element.load(), step.dtype), value);
    element.store(encode(value, step.dtype));
  });
}

Pointer::Options Tile::wide_options(ValueId id) const {
  return {.alignment = std::min(wide_bytes, lanes_ * size_of(instruction(id).dtype))};
}

void Tile::load_packs(std::span<const ValueId> loads) {
  Builder& builder = locator_.builder();
  std::map<ValueId, std::vector<Variable>> loaded;
  for (const ValueId id : loads) {
    const Value zero = builder.constant(0, stored_dtype(instruction(id).dtype));
    for (int point = 0; point < pack_count() * lanes_; ++point) loaded[id].emplace_back(zero);
  }
  const auto load_all = [&](bool wide) {
    for (const ValueId id : loads) {
      for (int pack = 0; pack < pack_count(); ++pack) {
        const Value whole = wide ? address(id, {pack, 0}).load(lanes_, wide_options(id)) : Value();
        for (int lane = 0; lane < lanes_; ++lane) {
          loaded[id][(pack * lanes_) + lane].set(wide ? extract(whole, lane)
                                                      : address(id, {pack, lane}).load());
        }
      }
    }
  };
  builder.when(locator_.is_wide(), [&] { load_all(true); }, [&] { load_all(false); });
  for (const auto& [id, points] : loaded) {
    for (const Variable& point : points) values_[id].push_back(decode(point.get(), instruction(id).dtype));
  }
}

void Tile::store_packs(std::span<const ValueId> stores) {
  const auto store_whole = [&](ValueId id, int pack) {
    const auto stored = [&](int lane) { return encode(input(id, 0, {pack, lane}), instruction(id).dtype); };
    Value whole = splat(stored(0), lanes_);
    for (int lane = 1; lane < lanes_; ++lane) whole = insert(whole, lane, stored(lane));
    address(id, {pack, 0}).store(whole, wide_options(id));
  };
  const auto store_wide = [&] {
    for (int pack = 0; pack < pack_count(); ++pack) {
      locator_.builder().when(packs_[pack].exists, [&] {
        for (const ValueId id : stores) store_whole(id, pack);
      });
    }
  };
  locator_.builder().when(locator_.is_wide(), store_wide, [&] {
    for (const ValueId id : stores) run(id, {});
  });
}

}  // namespace frit::codegen::gpu
