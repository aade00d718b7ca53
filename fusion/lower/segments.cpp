// The segments become the first outer axis, and each reduces only its own stretch of the inner one. So they
// run in parallel, and what they fold is computed where it is read, as the rows of an embedding bag are.
//
// The first begins at 0 and the last ends at the extent, so every point is visited, and its indices checked,
// whatever the cuts are.

#include "fusion/lower/lower.h"

namespace frit::fusion {

void cut_into_segments(Draft& draft, const Node& fold) {
  using ir::no_value;
  using ir::Step;
  using ir::ValueId;

  const Size length = draft.space.count(draft.space.inner);
  draft.space.append(fold.indexed_extent, false, draft.affines());
  const int added = draft.space.rank() - 1;
  draft.select(AxisList{added} + list_axes(draft.space.all() & ~(1U << added)));
  for (Reference& reference : draft.references) {
    if (reference.kind == Reference::Kind::store) reference.at.strides[0] = fold.indexed_stride;
  }

  const auto by_segment = [&](Size offset, Size stride) {
    Affine at = {offset, Sizes(draft.space.rank(), 0)};
    at.strides[0] = stride;
    return at;
  };
  const Input& cuts = fold.inputs[1];
  const ValueId number =
      draft.access({.step = Step::position}, {Reference::Kind::position, none, DType::i64, by_segment(0, 1)});
  const ValueId zero = draft.constant(DType::i64, 0);
  const ValueId extent = draft.scalar(DType::i64, {none, length});
  // The cut that lies `shift` from the segment's number, which segment `outermost` does not have.
  const auto edge = [&](int shift, ValueId outermost, ValueId least, ValueId otherwise) {
    const ValueId has_cut = draft.compute(OpCode::not_equal, number, outermost);
    const Affine at = by_segment(cuts.at.offset + (fold.cut_stride * shift), fold.cut_stride);
    const ValueId cut = draft.access({.step = Step::load, .inputs = {no_value, has_cut, no_value}},
                                     {Reference::Kind::load, cuts.source, cuts.dtype, at, true});
    const ValueId raised = draft.compute(OpCode::maximum, draft.cast(cut, DType::i64), least);
    return draft.compute(OpCode::where, has_cut, draft.compute(OpCode::minimum, raised, extent), otherwise);
  };
  ir::Loop& loop = draft.kernel.loop;
  loop.segment_begin = edge(-1, zero, zero, zero);
  loop.segment_end =
      edge(0, draft.scalar(DType::i64, {none, fold.indexed_extent - 1}), loop.segment_begin, extent);
  draft.seal();
}

}  // namespace frit::fusion
