#include "devices/codegen/gpu/panel.h"

#include <algorithm>

#include "devices/codegen/gpu/forms.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {

Panel::Panel(const ir::Kernel& kernel, const Dialect& dialect, const Blocking& blocking, ir::ValueId dot,
             int side, int depth, bool is_wide)
    : kernel_(&kernel),
      input_(kernel, dot, side),
      layout_(blocking.layout(side, depth, input_.runs_along_depth)),
      threads_(blocking.threads(dialect)) {
  if (!is_wide) return;
  run_.axis = last_bit(input_.runs_along_depth ? input_.depth : input_.across);
  wide_loads_ = wide_accesses(kernel, input_.code, run_.axis);
  if (wide_loads_.empty()) return;
  const auto size = [&](ir::ValueId id) { return size_of(kernel.code[id].dtype); };
  // Whatever does not differ from lane to lane is done once for all of them.
  run_.lanes = std::min(wide_bytes / size(std::ranges::max(wide_loads_, {}, size)),
                        affordable_points(kernel, input_.code, layout_.side * depth / threads_));
  const ir::Instruction& value = kernel.code[input_.value];
  is_copied_ = blocking.unit != nullptr && value.is_plain_load() && value.dtype == layout_.dtype &&
               run_.lanes * size_of(value.dtype) == wide_bytes &&
               input_.runs_along_depth == layout_.runs_along_depth;
}

/// How far across and how deep a pack lies. A few neighbouring threads take neighbours in memory, and the
/// next few the next line. So a thread's packs share most of their coordinates, whose divisions are costly.
/// The places of two numbers with no bit in common add up.
template <class Index>
std::array<Index, 2> Panel::place_of(Index pack) const {
  const bool is_turned = input_.runs_along_depth != layout_.runs_along_depth;
  const int length = input_.runs_along_depth ? layout_.depth : layout_.side;
  const int lines = input_.runs_along_depth ? layout_.side : layout_.depth;
  const int together = std::min(length / run_.lanes, is_wide() ? (is_turned ? 4 : 8) : 16);
  const Index line = pack / together % lines;
  const Index along = ((pack / (together * lines) * together) + (pack % together)) * run_.lanes;
  return input_.runs_along_depth ? std::array{line, along} : std::array{along, line};
}

Tile Panel::locate(const Locator& locator, const Origin& origin, Value first, int count) const {
  const auto [across, deep] = place_of(first);
  std::vector<Pack> packs(count, origin.batches);
  for (int i = 0; Pack& pack : packs) {
    const auto [further, deeper] = place_of(threads_ * i++);
    if (input_.across != 0)
      pack = locator.locate(origin.across + convert(across, DType::i64) + further, Axes::of(input_.across),
                            pack);
    pack = locator.locate(origin.deep + convert(deep, DType::i64) + deeper, Axes::of(input_.depth), pack);
    pack.run = run_;
  }
  return {locator, std::move(packs)};
}

Pointer Panel::destination(const Lines& lines, Value first, int pack) const {
  const auto [across, deep] = place_of(first);
  const auto [further, deeper] = place_of(threads_ * pack);
  return lines.at(across, deep) + layout_.offset(further, deeper);
}

void Panel::fill(const Worker& worker, Tile& tile, Value first, const Lines& lines) const {
  tile.evaluate(input_.code);
  const bool is_turned = input_.runs_along_depth != layout_.runs_along_depth;
  const int together = is_turned ? 1 : std::min(run_.lanes, wide_bytes / size_of(layout_.dtype));
  // Halves are rounded in pairs, and stored as words.
  const int in_word = is_half(layout_.dtype) ? std::min(together, 2) : 1;
  for (int pack = 0; pack < tile.pack_count(); ++pack) {
    const auto element = [&](int lane) {
      const Value own = tile.get(input_.value, pack, lane);
      return is_float(layout_.dtype) || own.dtype() != layout_.dtype
                 ? widen(*kernel_, input_.value, own, worker.blocking.dtype)
                 : own;
    };
    const auto word = [&](int lane) {
      Value bits = element(lane);
      if (is_half(layout_.dtype)) {
        bits = worker.dialect.tensor_cores->pack(bits, element(lane + in_word - 1), layout_.dtype);
        if (in_word == 1) bits = convert(bits, DType::u16);
      }
      return select(tile.pack(pack).exists, bits, 0);
    };
    for (int lane = 0; lane < run_.lanes; lane += together) {
      Value words = splat(word(lane), together / in_word);
      for (int i = 1; i < words.lanes(); ++i) words = insert(words, i, word(lane + (i * in_word)));
      const Pointer place =
          destination(lines, first, pack) + (std::int64_t{lane} * (is_turned ? layout_.pitch() : 1));
      place.as(words.dtype()).store(words, {.alignment = together * size_of(layout_.dtype)});
    }
  }
}

std::function<void()> Panel::start(const Locator& locator, const Worker& worker, const Origin& origin,
                                   const Lines& lines) const {
  const int packs = layout_.side * layout_.depth / run_.lanes;
  const int own_packs = static_cast<int>(ceil_divide(packs, threads_));
  const Value thread = worker.thread;
  if (is_copied_) {
    const Tile tile = locate(locator, origin, thread, own_packs);
    for (int pack = 0; pack < own_packs; ++pack) {
      worker.dialect.tensor_cores->copy(destination(lines, thread, pack), tile.address(input_.value, pack),
                                        tile.pack(pack).exists);
    }
    return [] {};
  }
  const int points = affordable_points(*kernel_, input_.code, std::min(own_packs, 16) * run_.lanes);
  const int count = std::max(points / run_.lanes, 1);
  if (count * threads_ == packs) {
    Tile tile = locate(locator, origin, thread, count);
    tile.fetch(input_.code);
    return [this, &worker, tile, lines]() mutable { fill(worker, tile, worker.thread, lines); };
  }
  // Registers cannot hold it all.
  locator.builder().loop(thread, thread.like(packs), thread.like(count * threads_), [&](Value first) {
    Tile tile = locate(locator, origin, first, count);
    tile.fetch(input_.code);
    fill(worker, tile, first, lines);
  });
  return [] {};
}

}  // namespace frit::codegen::gpu
