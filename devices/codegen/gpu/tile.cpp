#include "devices/codegen/gpu/tile.h"

#include <algorithm>

#include "devices/codegen/scalar_ops.h"
#include "ir/slices.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

using ir::ValueId;

// Booleans move as bytes, so that no vector is ever computed on.
DType stored_dtype(DType dtype) { return dtype == DType::boolean ? DType::u8 : memory_dtype(dtype); }

Value as_loaded(Value stored, DType dtype) { return dtype == DType::boolean ? not_equal(stored, 0) : stored; }

Value as_stored(Value element) {
  return element.dtype() == DType::boolean ? convert(element, DType::u8) : element;
}

}  // namespace

Folds start_folds(const Locator& locator, std::span<const ValueId> values) {
  Folds folds;
  for (const ValueId id : values) {
    const ir::Instruction& instruction = locator.kernel().code[id];
    if (!instruction.is_fold()) continue;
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

Value evaluate_at(const Locator& locator, ValueId id, const Pack& pack) {
  Tile tile(locator, {pack});
  tile.evaluate({&id, 1});
  return tile.get(id, 0);
}

void bound_loop(Locator& locator, const Pack& outer) {
  const ir::Loop& loop = locator.kernel().loop;
  if (loop.end != ir::no_value) locator.end_loop_at(evaluate_at(locator, loop.end, outer));
  if (!loop.has_segments()) return;
  Tile edges(locator, {outer});
  edges.evaluate(ir::slice(locator.kernel(), std::array{loop.segment_begin, loop.segment_end}));
  locator.narrow_loop(edges.get(loop.segment_begin, 0), edges.get(loop.segment_end, 0));
}

/// One lane of one pack.
class Tile::Point final : public Site {
 public:
  Point(const Tile& tile, int pack, int lane)
      : Site(tile.locator_.kernel()), tile_(tile), pack_(pack), lane_(lane) {}

 private:
  Value value(ValueId id) override { return tile_.get(id, pack_, lane_); }
  Value argument(int index) const override { return tile_.locator_.argument(index); }
  Value exists() const override { return tile_.locator_.exists(tile_.packs_[pack_], lane_); }

  Value position(int access, DType dtype) const override {
    const Value offset = tile_.locator_.offset(access, tile_.packs_[pack_], lane_);
    return convert(argument(kernel().base_argument(access)) + offset, dtype);
  }

  Pointer address(ValueId id, Value moved_by) const {
    const Pointer element = tile_.address(id, pack_, lane_);
    return moved_by ? element + moved_by : element;
  }

  Value load(ValueId id, Value moved_by, Value guard) const override {
    // What a store adds to may be another thread's, if this point only stands in for it.
    const Value mask = kernel().code[id].step == ir::Step::store ? exists() : guard;
    return as_loaded(address(id, moved_by).load(1, {.mask = mask}), kernel().code[id].dtype);
  }

  void store(ValueId id, Value moved_by, Value element) const override {
    address(id, moved_by).store(as_stored(element), {.mask = exists()});
  }

  void update(ValueId id, Value moved_by, Value value) const override {
    if (kernel().form != ir::Form::map) return Site::update(id, moved_by, value);
    value.builder().when(exists(),
                         [&] { address(id, moved_by).update_atomically(kernel().code[id].op, value); });
  }

  const Tile& tile_;
  int pack_;
  int lane_;
};

Tile::Tile(const Locator& locator, std::vector<Pack> packs, const Tile* enclosing)
    : locator_(locator),
      packs_(std::move(packs)),
      enclosing_(enclosing),
      lane_axis_(locator.run_of(packs_.front()).axis),
      lanes_(locator.run_of(packs_.front()).lanes),
      varies_(ir::varying_axes(locator.kernel())),
      values_(varies_.size()) {}

Value Tile::get(ValueId id, int pack, int lane) const {
  if (!values_[id].empty()) return values_[id][(pack * lanes_) + lane];
  return enclosing_->values_[id].at(enclosing_->lanes_ > 1 ? lane : 0);
}

bool Tile::is_wide(ValueId id) const {
  return lanes_ > 1 && has_adjacent_lanes(locator_.kernel(), instruction(id), lane_axis_);
}

Pointer Tile::address(ValueId id, int pack, int lane) const {
  const ir::Instruction& access = instruction(id);
  const Value base = locator_.argument(locator_.kernel().base_argument(access.slot));
  return locator_.builder().pointer(base, stored_dtype(access.dtype)) +
         locator_.offset(access.slot, packs_[pack], lane);
}

void Tile::fetch(std::span<const ValueId> values) {
  std::vector<ValueId> wide;
  for (const ValueId id : values) {
    const ir::Instruction& load = instruction(id);
    if (load.step != ir::Step::load || load.moved_by() != ir::no_value || !values_[id].empty()) continue;
    if (!load.is_plain_load()) evaluate(ir::slice(locator_.kernel(), {&load.inputs[1], 1}));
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
  const ir::Instruction& step = instruction(id);
  const auto run_at = [&](int pack, int lane) {
    Point point(*this, pack, lane);
    if (!step.is_fold()) return point.evaluate(id);
    const Variable& running = folds.at(id)[lane];
    running.set(point.fold(id, running.get()));
    return running.get();
  };
  const bool lanes_differ = lanes_ > 1 && (step.reduces() || has_bit(varies_[id], lane_axis_));
  std::vector<Value> points;
  for (int pack = 0; pack < pack_count(); ++pack) {
    for (int lane = 0; lane < lanes_; ++lane) {
      points.push_back(lane == 0 || lanes_differ ? run_at(pack, lane) : points.back());
    }
  }
  // A reduction's value is not known until the schedule has combined its folds.
  if (!step.reduces()) bind(id, std::move(points));
}

void Tile::by_width(const Builder::Body& wide, const Builder::Body& narrow) const {
  if (!packs_.front().room) return wide();
  locator_.builder().when(locator_.is_wide(), wide, narrow);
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
  const auto load_pack = [&](ValueId id, int pack, bool wide) {
    const Value whole = wide ? address(id, pack).load(lanes_, wide_options(id)) : Value();
    for (int lane = 0; lane < lanes_; ++lane)
      loaded[id][(pack * lanes_) + lane].set(wide ? extract(whole, lane) : address(id, pack, lane).load());
  };
  const auto load_all = [&](bool wide) {
    for (const ValueId id : loads) {
      for (int pack = 0; pack < pack_count(); ++pack) {
        if (instruction(id).is_plain_load()) {
          load_pack(id, pack, wide);
        } else {
          builder.when(get(instruction(id).inputs[1], pack), [&] { load_pack(id, pack, wide); });
        }
      }
    }
  };
  by_width([&] { load_all(true); }, [&] { load_all(false); });
  for (const auto& [id, points] : loaded) {
    const DType dtype = instruction(id).dtype;
    for (const Variable& point : points)
      values_[id].push_back(from_memory(as_loaded(point.get(), dtype), dtype));
  }
}

void Tile::store_packs(std::span<const ValueId> stores) {
  const auto store_whole = [&](ValueId id, int pack) {
    const auto stored = [&](int lane) {
      return as_stored(to_memory(get(instruction(id).inputs[0], pack, lane), instruction(id).dtype));
    };
    Value whole = splat(stored(0), lanes_);
    for (int lane = 1; lane < lanes_; ++lane) whole = insert(whole, lane, stored(lane));
    address(id, pack, 0).store(whole, wide_options(id));
  };
  const auto store_wide = [&] {
    for (int pack = 0; pack < pack_count(); ++pack) {
      locator_.builder().when(packs_[pack].exists, [&] {
        for (const ValueId id : stores) store_whole(id, pack);
      });
    }
  };
  by_width(store_wide, [&] {
    for (const ValueId id : stores) run(id, {});
  });
}

}  // namespace frit::codegen::gpu
