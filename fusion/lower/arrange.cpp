// Orders and joins a kernel's axes for the memory that they walk, and picks its form.

#include <algorithm>
#include <bit>

#include "fusion/lower/lower.h"
#include "ir/slices.h"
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
  std::vector<Affine> walks;
  for (const Reference& reference : draft.references)
    walks.push_back(reference.is_memory() ? reference.at : Affine());
  // An index moves its access far, along all the axes that the access stands still on.
  for (const ir::Instruction& step : draft.kernel.code) {
    if (step.moved_by() == ir::no_value) continue;
    Affine& at = walks[step.slot];
    if (std::ranges::count(at.strides, 1) == 0) continue;
    const auto [least, greatest] = space.bounds(at);
    for (const int axis : list_axes(at.broadcast_axes())) at.strides[axis] = greatest - least + 1;
  }
  const auto weight = [&](const Affine& at) {
    const AxisMask varying = space.all() & ~at.broadcast_axes();
    if (at.strides.empty() || (varying & space.inner) == 0) return 0;
    return (2 * std::popcount(varying)) + (has_bit(space.inner, fastest_axis(space, at)) ? 1 : 0);
  };
  const auto lead = std::ranges::max_element(walks, {}, weight);
  return weight(*lead) > 0 ? *lead : last_store(draft);
}

/// Whether a kernel makes each line of its result from lines that an index picks. How far an index moves is a
/// guess, so the result knows the order of the other axes better.
bool gathers_lines(const Draft& draft, const Affine& lead) {
  const Space& space = draft.space;
  const auto is_indexed = [](const ir::Instruction& step) { return step.moved_by() != ir::no_value; };
  return std::ranges::any_of(draft.kernel.code, is_indexed) &&
         space.by_stride(space.outer(), last_store(draft)).back() == fastest_axis(space, lead);
}

/// Of the axes that only one input of a product varies along, those that its tiles span: the last ones, until
/// they are wide enough. The others are batches, which threads and bands can divide at no cost.
AxisMask tiled_axes(const Space& space, AxisMask axes) {
  constexpr int wide_enough = 256;
  constexpr int max_taps = 5;
  if (std::has_single_bit(axes)) return axes;  // With no choice, the plan needs no condition on its size.
  const bool has_a_long_one = space.extents[space.longest_axis(axes)] >= 16;
  AxisMask tiled = 0;
  for (; axes != 0 && space.count(tiled) < wide_enough; axes ^= 1U << last_bit(axes)) {
    // Packing a few taps of a window at a time would cost more than multiplying them.
    const Size extent = space.extents[last_bit(axes)];
    const bool is_taps = has_a_long_one && extent <= max_taps && extent <= space.extents.back();
    if (!is_taps) tiled |= 1U << last_bit(axes);
  }
  return tiled;
}

/// Gives the product its rows and columns, as the last outer axes. Fails if fusing its inputs has left none.
bool arrange_tiles(Draft& draft, bool is_for_library) {
  draft.seal();
  ir::Instruction& dot = draft.kernel.code[ir::first_reduction(draft.kernel)];
  const std::vector<AxisMask> varies = ir::varying_axes(draft.kernel);
  const Space& space = draft.space;
  AxisMask rows = space.outer() & varies[dot.inputs[0]] & ~varies[dot.inputs[1]];
  AxisMask columns = space.outer() & varies[dot.inputs[1]] & ~varies[dot.inputs[0]];
  if (rows == 0 || columns == 0) return false;
  if (has_bit(rows, fastest_axis(space, last_store(draft)))) {
    std::swap(dot.inputs[0], dot.inputs[1]);
    std::swap(rows, columns);
  }
  dot.rows = is_for_library ? 1U << space.longest_axis(rows) : tiled_axes(space, rows);
  dot.columns = is_for_library ? 1U << space.longest_axis(columns) : tiled_axes(space, columns);
  draft.kernel.is_for_library = is_for_library;
  draft.select(list_axes(space.outer() & ~dot.rows & ~dot.columns) + list_axes(dot.rows) +
               list_axes(dot.columns) + list_axes(space.inner));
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
  const bool follows_store = is_tiled || along_memory || (!is_sequential && gathers_lines(draft, lead));
  const AxisList outer = space.by_stride(space.outer(), follows_store ? last_store(draft) : lead);
  space.select(outer + (is_sequential ? list_axes(space.inner) : space.by_stride(space.inner, lead)),
               draft.affines());
  space.coalesce(draft.affines());

  // Lanes would be wasted on a row of a few elements, or of a few at a time, as in a 3 x 3 window.
  const auto has_many_short_rows = [&] {
    return space.extents.back() <= 4 && space.count(space.inner) <= 64 && space.count(space.outer()) >= 64;
  };
  // A window that slides an element at a time has neighbours along the last outer axis too.
  const auto slides_along_longer_lines = [&] {
    const int last = std::popcount(space.outer()) - 1;
    return leading_access(draft).strides[last] == 1 && space.extents.back() < 16 &&
           space.extents.back() < space.extents[last];
  };
  if (space.inner == 0) {
    draft.kernel.form = ir::Form::map;
  } else if (is_tiled && arrange_tiles(draft, kind == Cluster::Kind::sealed)) {
    draft.kernel.form = ir::Form::contraction;
  } else if (is_sequential || (space.outer() != 0 &&
                               (!along_memory || has_many_short_rows() || slides_along_longer_lines()))) {
    draft.kernel.form = ir::Form::columns;
  } else {
    draft.kernel.form = ir::Form::rows;
  }
  draft.seal();
}

}  // namespace frit::fusion
