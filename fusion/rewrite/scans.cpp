#include "fusion/rewrite/scans.h"

#include "fusion/rewrite/edit.h"

namespace frit::fusion {
namespace {

/// The same elements, from that index of an axis on.
Affine from_index(Affine at, int axis, Size index) {
  at.offset = at.offset + (index * at.strides[axis]);
  return at;
}

class ScanBlocker {
 public:
  ScanBlocker(Dataflow& flow, const ir::Target& target) : flow_(flow), target_(target) {}

  bool is_worth_blocking(const Node& scan) const {
    // A block's own product may overflow where the running one does not.
    if (scan.code == OpCode::scan_product && is_float(scan.dtype)) return false;
    const Space& space = scan.space;
    return space.rank() < max_rank && space.extents.back() > target_.scan_block * min_blocks &&
           space.count(space.outer()) < target_.parallel_scans;
  }

  /// Appends nodes that write the scan's buffer in three parts: the first block, the other whole ones, and
  /// the rest.
  void append_blocked(const Node& scan) {
    const int axis = scan.space.rank() - 1;
    const Size block = target_.scan_block;
    const Size length = scan.space.extents[axis];
    const Size blocks = (length - 1) / block;
    const auto over = [&](Size extent) {
      Space space = scan.space;
      space.extents[axis] = extent;
      return space;
    };

    Node whole_blocks = scan;
    whole_blocks.space = over(blocks * block);
    whole_blocks.space.split(axis, block, std::array{&whole_blocks.result, &whole_blocks.inputs[0].at});
    whole_blocks.space.inner = 1U << (axis + 1);
    const Input within = running(scan, whole_blocks.space, whole_blocks.inputs[0], whole_blocks.result);

    Input ends = within;
    ends.at = from_index(within.at, axis + 1, block - 1);
    ends.at.strides.erase(axis + 1);
    const Input totals = running(scan, over(blocks), ends, ends.at);

    Input first = within;
    first.at.strides.erase(axis);
    write(scan, over(block), first, scan.result);

    Space later_blocks = whole_blocks.space;
    later_blocks.extents[axis] = blocks - 1;
    Input before = totals;
    before.at.strides.push_back(0);
    Input later = within;
    later.at = from_index(within.at, axis, 1);
    combine(scan, later_blocks, {before, later}, from_index(whole_blocks.result, axis, 1));

    const Space rest = over(length - (blocks * block));
    Input last_terms = scan.inputs[0];
    last_terms.at = from_index(last_terms.at, axis, blocks * block);
    before.at = from_index(totals.at, axis, blocks - 1);
    before.at.strides[axis] = 0;
    combine(scan, rest, {before, running(scan, rest, last_terms, scan.result)},
            from_index(scan.result, axis, blocks * block));
    flow_.buffers[scan.buffer].is_blank = true;
  }

 private:
  static constexpr int min_blocks = 16;

  /// The scan's op over other terms, and not rounded.
  Input running(const Node& scan, const Space& space, const Input& terms, const Affine& like) {
    Node node = {.op = scan.op,
                 .code = scan.code,
                 .dtype = target_.accumulator_dtype(scan.code, scan.dtype),
                 .space = space,
                 .inputs = {terms}};
    if (!is_worth_blocking(node)) return flow_.temporary(std::move(node), like);
    node.buffer = flow_.add_buffer(space.count() * size_of(node.dtype));
    node.result = space.dense_like(like);
    node.is_temporary = true;
    append_blocked(node);
    return {Input::Kind::memory, node.dtype, node.buffer, node.result};
  }

  void combine(const Node& scan, const Space& space, const InlineVector<Input, 3>& inputs, const Affine& to) {
    const Node node = {.op = scan.op,
                       .code = ir::info_of(scan.code).combiner,
                       .dtype = inputs[0].dtype,
                       .space = {space.extents},
                       .inputs = inputs};
    write(scan, space, flow_.temporary(node, to), to);
  }

  void write(const Node& scan, const Space& space, const Input& values, const Affine& to) {
    flow_.append({.op = scan.op,
                  .dtype = scan.dtype,
                  .space = {space.extents},
                  .inputs = {values},
                  .in_place = true,
                  .is_temporary = scan.is_temporary},
                 scan.buffer, to);
  }

  Dataflow& flow_;
  const ir::Target& target_;
};

}  // namespace

void block_scans(Dataflow& flow, const ir::Target& target) {
  ScanBlocker blocker(flow, target);
  Edit edit(flow);
  for (NodeId id = 0, count = flow.node_count(); id < count; ++id) {
    const Node& node = flow.nodes[id];
    if (node.is_dead || node.kind() != ir::OpKind::scan || !blocker.is_worth_blocking(node)) continue;
    blocker.append_blocked(Node(node));
    edit.replace(id);
  }
  std::move(edit).apply();
}

}  // namespace frit::fusion
