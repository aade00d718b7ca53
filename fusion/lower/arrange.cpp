#include <algorithm>
#include <bit>

#include "fusion/lower/draft.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

const Affine& last_store(const Draft& draft) {
  return std::find_if(draft.references.rbegin(), draft.references.rend(),
                      [](const Reference& reference) { return reference.kind == Reference::Kind::store; })
      ->at;
}

int fastest_axis(const Space& space, const Affine& at) { return space.by_stride(space.all(), at).back(); }

/// The access that moves the most memory, and so decides the order of the axes. Among equals, one that runs
/// along the inner axes.
Affine leading_access(const Draft& draft) {
  const Space& space = draft.space;
  const auto weight = [&](const Reference& reference) {
    const AxisMask varying = space.all() & ~reference.at.broadcast_axes();
    if (!reference.is_memory() || (varying & space.inner) == 0) return 0;
    return (2 * std::popcount(varying)) + (has_bit(space.inner, fastest_axis(space, reference.at)) ? 1 : 0);
  };
  const auto lead = std::ranges::max_element(draft.references, {}, weight);
  return weight(*lead) > 0 ? lead->at : last_store(draft);
}

int longest_axis(const Space& space, AxisMask axes) {
  const AxisList list = list_axes(axes);
  return *std::ranges::max_element(list, [&](int a, int b) { return space.extents[a] <= space.extents[b]; });
}

/// Moves one axis that only the left input varies along, and one that only the right does, to the end of the
/// outer axes. Fails if fusing the inputs has left no such pair.
bool arrange_tiles(Draft& draft) {
  draft.seal();
  std::vector<ir::Instruction>& code = draft.kernel.code;
  std::array<ir::ValueId, 3>& factors = std::ranges::find(code, true, &ir::Instruction::contractible)->inputs;
  const std::vector<AxisMask> varies = ir::varying_axes(draft.kernel);
  const Space& space = draft.space;
  AxisMask rows = space.outer() & varies[factors[0]] & ~varies[factors[1]];
  AxisMask columns = space.outer() & varies[factors[1]] & ~varies[factors[0]];
  if (rows == 0 || columns == 0) return false;
  if (has_bit(rows, fastest_axis(space, last_store(draft)))) {
    std::swap(factors[0], factors[1]);
    std::swap(rows, columns);
  }
  const AxisList tile = {longest_axis(space, rows), longest_axis(space, columns)};
  const AxisMask batch = space.outer() & ~(1U << tile[0]) & ~(1U << tile[1]);
  draft.space.select(list_axes(batch) + tile + list_axes(space.inner), draft.affines());
  return true;
}

/// Every kernel has an axis, and a scatter an inner one.
void add_unit_axis(Draft& draft, bool is_inner) {
  draft.space.append(1, is_inner, draft.affines());
  if (is_inner) return;
  for (Reference& reference : draft.references) {
    if (reference.is_memory()) reference.at.strides.back() = 1;
  }
}

}  // namespace

void arrange_axes(Draft& draft, Cluster::Kind kind) {
  Space& space = draft.space;
  const bool is_sequential = kind == Cluster::Kind::sequential;
  const bool is_tiled = kind == Cluster::Kind::tiled || kind == Cluster::Kind::sealed;
  if (is_sequential && space.inner == 0) add_unit_axis(draft, true);
  if (space.rank() == 0) add_unit_axis(draft, false);
  // Axes that were made inner for a reduction that then stayed out are parallel after all, unless a value is
  // stored once for each row.
  const auto is_stored_once = [&](const Reference& reference) {
    return reference.kind == Reference::Kind::store && reference.at.broadcast_axes() != 0;
  };
  if (!is_sequential && ir::first_reduction(draft.kernel) == ir::no_value &&
      std::ranges::none_of(draft.references, is_stored_once)) {
    space.inner = 0;
  }

  const Affine lead = leading_access(draft);
  const bool along_memory = has_bit(space.inner, fastest_axis(space, lead));
  const AxisList outer = space.by_stride(space.outer(), is_tiled || along_memory ? last_store(draft) : lead);
  space.select(outer + (is_sequential ? list_axes(space.inner) : space.by_stride(space.inner, lead)),
               draft.affines());
  space.coalesce(draft.affines());

  // Lanes would be wasted on a row of a few elements, or of a few at a time, as in a 3 x 3 window.
  const auto has_many_short_rows = [&] {
    return space.extents.back() <= 4 && space.count(space.inner) <= 64 && space.count(space.outer()) >= 64;
  };
  if (space.inner == 0) {
    draft.kernel.form = ir::Form::map;
  } else if (is_tiled && arrange_tiles(draft)) {
    draft.kernel.form = ir::Form::contraction;
  } else if (is_sequential || (space.outer() != 0 && (!along_memory || has_many_short_rows()))) {
    draft.kernel.form = ir::Form::columns;
  } else {
    draft.kernel.form = ir::Form::rows;
  }
  draft.seal();
}

}  // namespace frit::fusion
