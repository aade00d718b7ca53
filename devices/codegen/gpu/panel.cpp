#include "devices/codegen/gpu/panel.h"

#include <algorithm>

#include "devices/codegen/gpu/forms.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {

Sums::Sums(Builder& builder, const ir::MatrixUnit& unit) : unit_(unit) {
  for (int i = 0; i < unit.rows * unit.columns; ++i) sums_.emplace_back(builder.constant(0, unit.dtype));
}

void Sums::add_products(Lines left, Lines right, int steps) const {
  Builder& builder = sums_.front().get().builder();
  builder.loop(builder.constant(0, DType::u32), builder.constant(steps, DType::u32), [&](Value step) {
    const auto line = [&](Lines lines, int count) {
      return lines.at(step, step.like(0))
          .load(count, {.alignment = std::min(wide_bytes, count * size_of(unit_.dtype))});
    };
    const Value rows = line(left, unit_.rows);
    const Value columns = line(right, unit_.columns);
    for (int i = 0; i < std::ssize(sums_); ++i) {
      sums_[i].set(multiply_add(extract(rows, i / unit_.columns), extract(columns, i % unit_.columns),
                                sums_[i].get()));
    }
  });
}

Panel::Panel(const Locator& locator, ir::ValueId dot, int side, Shape shape, Value thread, Lines lines)
    : locator_(locator), input_(locator.kernel(), dot, side), shape_(shape), thread_(thread), lines_(lines) {}

/// Neighbouring threads take elements that are neighbours in memory.
Panel::Place Panel::place_of(Value element) const {
  if (input_.runs_along_depth) return {element / shape_.depth, element % shape_.depth};
  return {element % shape_.side, element / shape_.side};
}

Tile Panel::fetch(const Origin& origin, Value first, int count) const {
  std::vector<Pack> packs(count, origin.batches);
  for (int i = 0; i < count; ++i) {
    const Place place = place_of(first + (i * shape_.threads));
    if (input_.across != 0) {
      packs[i] = locator_.locate(origin.across + convert(place.across, DType::i64), Axes::of(input_.across),
                                 packs[i]);
    }
    packs[i] =
        locator_.locate(origin.deep + convert(place.deep, DType::i64), Axes::of(input_.depth), packs[i]);
  }
  Tile tile(locator_, std::move(packs));
  tile.fetch(input_.code);
  return tile;
}

void Panel::fill(Tile& tile, Value first) const {
  tile.evaluate(input_.code);
  for (int i = 0; i < tile.pack_count(); ++i) {
    const Place place = place_of(first + (i * shape_.threads));
    const Value wide =
        widen(locator_.kernel(), input_.value, tile.get(input_.value, i), lines_.first.element());
    lines_.at(place.deep, place.across).store(select(tile.pack(i).exists, wide, 0));
  }
}

void Panel::stage(const Origin& origin) const {
  const int elements = shape_.side * shape_.depth;
  const auto most = static_cast<int>(std::min<std::int64_t>(ceil_divide(elements, shape_.threads), 16));
  const int count = affordable_points(locator_.kernel(), input_.code, most);
  locator_.builder().loop(thread_, thread_.like(elements), thread_.like(count * shape_.threads),
                          [&](Value first) {
                            Tile tile = fetch(origin, first, count);
                            fill(tile, first);
                          });
}

}  // namespace frit::codegen::gpu
