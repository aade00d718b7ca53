// A target with no limit sorts each row in one launch. Any other sorts tiles, and then merges neighbouring
// runs until one is left. Every launch keeps no more of a run than was asked for, so a few of many shrink at
// once, and what is left of the tiles is sorted in tiles again.

#include <limits>

#include "fusion/lower/lower.h"

namespace frit::fusion {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

/// Leaves `pass.kept` of each `group`. Without `origins`, the keys are at their first positions.
Draft draft_pass(const Sort& pass, std::optional<Reference> origins, Size group, Draft draft) {
  // No load is at the place of its point's store.
  const auto access = [&](ir::Instruction instruction, Reference reference, Reference::Kind kind) {
    reference.kind = kind;
    reference.is_irregular = true;
    return draft.access(instruction, reference);
  };
  draft.space = pass.space;
  draft.kernel.form = ir::Form::sort;
  draft.scalars = {{none, group}, {none, pass.kept}};
  const ValueId keys = access({.step = Step::load}, pass.keys, Reference::Kind::load);
  const ValueId positions =
      origins ? access({.step = Step::load}, *origins, Reference::Kind::load)
              : access({.step = Step::position},
                       {.dtype = pass.positions.dtype, .at = pass.space.row_major(pass.space.inner)},
                       Reference::Kind::position);
  const auto store_sorted = [&](ValueId values, const Reference& to) {
    const ValueId sorted = draft.kernel.append(
        {.step = Step::sort, .dtype = draft.kernel.code[values].dtype, .inputs = {values, keys, no_value}});
    access({.step = Step::store, .inputs = {draft.cast(sorted, to.dtype), no_value, no_value}}, to,
           Reference::Kind::store);
  };
  store_sorted(positions, pass.positions);
  if (pass.sorted_keys) store_sorted(keys, *pass.sorted_keys);
  draft.seal();
  return draft;
}

}  // namespace

std::vector<Draft> draft_sort(const Sort& sort, const Draft& model, const ir::Target& target,
                              Dataflow& flow) {
  const Size whole = sort.space.extents.back();
  const DType position_dtype = whole <= std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
  const Size tile = target.sort_tile == 0 ? whole : target.sort_tile;
  const bool shrinks = whole > tile && sort.kept * 4 <= tile;
  std::vector<Draft> drafts;
  Sort rest = sort;
  std::optional<Reference> origins;
  for (Size group = tile;;) {
    const Size length = rest.space.extents.back();
    Draft blank = {.ops = model.ops, .reason = model.reason};
    blank.kernel.merges = origins && !shrinks;
    if (length <= group) {
      drafts.push_back(draft_pass(rest, origins, group, std::move(blank)));
      return drafts;
    }
    const Size run = min(group, sort.kept);
    Space next = rest.space;
    next.extents.back() = (length / group * run) + min(length % group, run);
    const auto scratch = [&](DType dtype) {
      return Reference{.buffer = flow.add_buffer(next.count() * size_of(dtype)),
                       .dtype = dtype,
                       .at = next.row_major(next.all())};
    };
    const Reference keys = scratch(sort.keys.dtype);
    const Reference positions = scratch(position_dtype);
    blank.reason = "it sorts parts of each row, which later kernels merge";
    drafts.push_back(
        draft_pass({rest.space, run, rest.keys, positions, keys}, origins, group, std::move(blank)));
    rest.space = next;
    rest.keys = keys;
    origins = positions;
    group = shrinks ? tile : run * 2;
  }
}

}  // namespace frit::fusion
