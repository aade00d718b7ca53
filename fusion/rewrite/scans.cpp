#include "fusion/rewrite/scans.h"

#include <algorithm>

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
  /// the rest. Each starts from the total of all before it.
  void append_blocked(const Node& scan) {
    const int axis = scan.space.rank() - 1;
    const Size block = target_.scan_block;
    const Size length = scan.space.extents[axis];
    const Size blocks = (length - 1) / block;
    const auto part = [&](Size first, Size extent) {
      Node node = scan;
      node.space.extents[axis] = extent;
      node.inputs[0].at = from_index(scan.inputs[0].at, axis, first);
      node.result = from_index(scan.result, axis, first);
      return node;
    };
    const auto in_blocks = [&](Node node) {
      node.space.split(axis, block, std::array{&node.result, &node.inputs[0].at});
      node.space.inner = 1U << (axis + 1);
      return node;
    };

    Input totals = running_totals(in_blocks(part(0, blocks * block)));
    write(part(0, block));
    Input before = totals;
    before.at.strides.push_back(0);
    write(starting_from(before, in_blocks(part(block, (blocks - 1) * block))));
    totals.at = from_index(totals.at, axis, blocks - 1);
    totals.at.strides[axis] = 0;
    write(starting_from(totals, part(blocks * block, length - (blocks * block))));
    flow_.buffers[scan.buffer].is_blank = true;
  }

 private:
  static constexpr int min_blocks = 16;

  /// Up to the end of each block, and not rounded.
  Input running_totals(const Node& blocks) {
    const int axis = blocks.space.rank() - 2;
    const DType dtype = target_.accumulator_dtype(blocks.code, blocks.dtype);
    Node scan = {
        .op = blocks.op, .code = blocks.code, .dtype = dtype, .space = blocks.space, .is_temporary = true};
    scan.space.extents.erase(axis + 1);
    scan.space.inner = 1U << axis;
    Affine like = blocks.result;
    like.strides.erase(axis + 1);
    scan.result = scan.space.dense_like(like);
    const auto new_buffer = [&] { return flow_.add_buffer(scan.space.count() * size_of(dtype)); };

    Node totals = blocks;
    totals.code = ir::reduction_like(blocks.code);
    totals.dtype = dtype;
    totals.is_temporary = true;
    const BufferId of_totals = new_buffer();
    flow_.append(std::move(totals), of_totals, scan.result);
    scan.inputs = {{Input::Kind::memory, dtype, of_totals, scan.result}};
    scan.buffer = new_buffer();
    if (is_worth_blocking(scan)) {
      append_blocked(scan);
    } else {
      flow_.append(scan, scan.buffer, scan.result);
    }
    return {Input::Kind::memory, dtype, scan.buffer, scan.result};
  }

  /// The same scan, with `start` combined into the first term of each row.
  Node starting_from(const Input& start, Node scan) {
    const auto step = [&](OpCode code, const InlineVector<Input, 3>& inputs, std::vector<Range> guard = {}) {
      return flow_.temporary({.op = scan.op,
                              .code = code,
                              .dtype = start.dtype,
                              .space = {scan.space.extents},
                              .inputs = inputs,
                              .guard = std::move(guard)},
                             scan.result);
    };
    const Input terms = step(OpCode::cast, {scan.inputs[0]});
    const Input is_first = {Input::Kind::guard, DType::boolean, none, scan.space.row_major(0)};
    const Input combined = step(ir::info_of(scan.code).combiner, {start, terms});
    scan.inputs = {
        step(OpCode::where, {is_first, combined, terms}, {{scan.space.row_major(scan.space.inner), 1}})};
    return scan;
  }

  void write(Node part) {
    part.in_place = true;
    flow_.append(part, part.buffer, part.result);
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
