#include "fusion/graph.h"

#include <bit>

#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

using ir::OpKind;

struct View {
  Sizes sizes;
  Affine at;

  friend bool operator==(const View&, const View&) = default;
};

/// The view over `rank` axes, with stride 0 where it broadcasts.
Affine broadcast(const View& view, int rank) {
  Affine at = {view.at.offset, Sizes(rank - view.sizes.size(), 0)};
  for (const Size stride : view.at.strides) at.strides.push_back(stride);
  return at;
}

void normalize_axes(Node& node) {
  InlineVector<Affine*, 4> affines = {&node.result};
  for (Input& input : node.inputs) affines.push_back(&input.at);
  Space& space = node.space;
  AxisMask kept = 0;
  for (int axis = 0; axis < space.rank(); ++axis) {
    if (space.extents[axis] != 1) kept |= 1U << axis;
  }
  space.select(space.by_stride(kept & space.outer(), node.result) +
                   space.by_stride(kept & space.inner, node.inputs[0].at),
               affines);
  space.coalesce(affines);
  if (space.inner == 0 && (node.reduces() || node.kind() == OpKind::scan)) {
    node.code = node.code == OpCode::contract ? OpCode::multiply : OpCode::cast;
  }
}

class GraphBuilder {
 public:
  GraphBuilder(const ir::Window& window, SizeRecorder& sizes) : window_(window), sizes_(sizes) {
    for (int slot = 0; slot < window.slot_count(); ++slot) {
      graph_.final_buffers.push_back(new_buffer(sizes.input(window.slots[slot].bytes)));
      Buffer& buffer = graph_.buffers.back();
      buffer.is_blank = window.slots[slot].is_temporary != 0;
      if (!buffer.is_blank) buffer.incoming_slot = slot;
    }
    graph_.nodes.reserve(window.ops.size());
  }

  Graph run() && {
    for (int op = 0; op < window_.op_count(); ++op) add_op(op);
    for (int slot = 0; slot < window_.slot_count(); ++slot) {
      if (window_.slots[slot].fate != ir::Fate::dies) {
        graph_.buffers[graph_.final_buffers[slot]].outgoing_slot = slot;
      }
    }
    return std::move(graph_);
  }

 private:
  /// What was last written to a buffer.
  struct LastWrite {
    NodeId value = none;
    bool is_whole = false;
    View view;    ///< For a part: where it went,
    Affine home;  ///< and where its elements are in the value's own buffer.
  };

  BufferId new_buffer(Size bytes) {
    graph_.buffers.push_back({bytes});
    last_writes_.emplace_back();
    return static_cast<BufferId>(graph_.buffers.size() - 1);
  }

  /// An axis of size 1 gets stride 0, so that it broadcasts and equal views compare equal.
  View view_of(const ir::OperandRecord& operand) {
    View view;
    if (operand.is_scalar()) return view;
    view.at.offset = sizes_.input(operand.data);
    for (int axis = 0; axis < operand.rank; ++axis) {
      view.sizes.push_back(sizes_.input(operand.size_at(axis)));
      view.at.strides.push_back(view.sizes[axis] == 1 ? 0 : sizes_.input(operand.stride_at(axis)));
    }
    return view;
  }

  Input read(const ir::OperandRecord& operand, View view, int rank) {
    if (operand.is_scalar()) {
      return {Input::Kind::scalar, operand.dtype, static_cast<int>(operand.data), broadcast(view, rank)};
    }
    Input input = {Input::Kind::memory, operand.dtype, graph_.final_buffers[operand.slot]};
    const LastWrite& last = last_writes_[input.source];
    if (last.value != none && graph_.nodes[last.value].dtype == operand.dtype &&
        (last.is_whole || last.view == view)) {
      input.producer = last.value;
      input.source = graph_.nodes[last.value].buffer;
      if (!last.is_whole) view.at = last.home;
    }
    input.at = broadcast(view, rank);
    return input;
  }

  void add_op(int op) {
    const ir::OpRecord& record = window_.ops[op];
    const View result = view_of(record.result);
    if (Space{result.sizes}.count() == 0) return;

    InlineVector<View, 3> views;
    for (const ir::OperandRecord& operand : record.inputs()) views.push_back(view_of(operand));
    Node node = {.op = op, .code = record.code, .dtype = record.result.dtype, .space = {result.sizes}};
    if (node.reduces() || node.is_sequential()) node.space = folded_space(record, views, result);
    for (int i = 0; i < views.size(); ++i) {
      node.inputs.push_back(read(record.operands[i], views[i], node.space.rank()));
    }

    if (node.kind() == OpKind::scatter) {
      add_scatter(std::move(node), record, result);
      return;
    }
    if (node.kind() == OpKind::iota) {
      node.code = OpCode::cast;
      node.inputs = {{Input::Kind::position, DType::i64, none, node.space.row_major(node.space.all())}};
    } else if (node.kind() == OpKind::gather) {
      Input& source = node.inputs[0];
      source.kind = Input::Kind::indexed_memory;
      source.producer = none;
      take_indexed_axis(node, record, views[0].sizes, source.at);
    } else if (node.space.count() == 0) {
      const auto identity = static_cast<std::int64_t>(ir::identity_of(record.info().combiner, node.dtype));
      node.code = OpCode::cast;
      node.space = {result.sizes};
      node.inputs = {{Input::Kind::constant, node.dtype, none, {identity, Sizes(node.space.rank(), 0)}}};
    }
    write(std::move(node), record, result);
  }

  static Space folded_space(const ir::OpRecord& record, const InlineVector<View, 3>& inputs,
                            const View& result) {
    Space space = {{}, record.axes};
    for (const View& input : inputs) {
      while (space.rank() < input.sizes.size()) space.extents.insert(0, 1);
      for (int axis = 0; axis < input.sizes.size(); ++axis) {
        if (input.sizes[axis] != 1) {
          space.extents[axis + space.rank() - input.sizes.size()] = input.sizes[axis];
        }
      }
    }
    if (record.info().kind == OpKind::scatter) {
      for (const int axis : list_axes(space.outer())) space.extents[axis] = result.sizes[axis];
    }
    return space;
  }

  static void take_indexed_axis(Node& node, const ir::OpRecord& record, const Sizes& sizes, Affine& at) {
    const int axis = std::countr_zero(record.axes);
    node.indexed_extent = sizes[axis];
    node.indexed_stride = std::exchange(at.strides[axis], 0);
  }

  NodeId append(Node node, BufferId buffer, Affine result) {
    // Reduced axes that the result does not keep.
    if (result.strides.size() < node.space.rank()) {
      for (const int axis : list_axes(node.space.inner)) result.strides.insert(axis, 0);
    }
    node.buffer = buffer;
    node.result = result;
    normalize_axes(node);
    graph_.nodes.push_back(std::move(node));
    return graph_.node_count() - 1;
  }

  /// Row-major in the order of `like`'s strides, so that a copy between the two is contiguous where it can
  /// be.
  static Affine dense_like(const Space& space, const Affine& like) {
    Affine at = {0, Sizes(space.rank(), 0)};
    const AxisList order = space.by_stride(space.all(), like);
    Size stride = 1;
    for (int i = order.size() - 1; i >= 0; --i) {
      if (space.extents[order[i]] != 1) at.strides[order[i]] = stride;
      stride = stride * space.extents[order[i]];
    }
    return at;
  }

  void write(Node node, const ir::OpRecord& record, const View& result) {
    const Space space = {result.sizes};
    const Affine home = dense_like(space, result.at);
    const Node copy = {.op = node.op, .dtype = node.dtype, .space = space, .in_place = true};
    const BufferId buffer = new_buffer(space.count() * size_of(node.dtype));
    const NodeId value = append(std::move(node), buffer, home);

    BufferId& target = graph_.final_buffers[record.result.slot];
    if (window_.slots[record.result.slot].fate != ir::Fate::pinned && home == result.at &&
        graph_.buffers[buffer].bytes == graph_.buffers[target].bytes) {
      target = buffer;
      last_writes_[target] = {value, true};
      return;
    }
    graph_.nodes[value].is_temporary = true;
    Node store = copy;
    store.inputs = {{Input::Kind::memory, store.dtype, buffer, home, value}};
    append(std::move(store), target, result.at);
    last_writes_[target] = {value, false, result, home};
  }

  /// Appends a node with no inner axes whose value is a step on the way, and returns how to read that.
  Input temporary(Node node, const Affine& like) {
    const DType dtype = node.dtype;
    const Affine home = dense_like(node.space, like);
    const BufferId buffer = new_buffer(node.space.count() * size_of(dtype));
    node.is_temporary = true;
    return {Input::Kind::memory, dtype, buffer, home, append(std::move(node), buffer, home)};
  }

  void add_scatter(Node node, const ir::OpRecord& record, const View& result) {
    if (node.space.count() == 0) return;
    const Input target = {Input::Kind::memory, node.dtype, graph_.final_buffers[record.result.slot],
                          result.at};
    for (Input& input : node.inputs) {
      if (!input.reads_memory() || input.source != target.source) continue;
      // It must be read before anything is written.
      input = temporary(
          {.op = node.op, .dtype = input.dtype, .space = {node.space.extents}, .inputs = {input}}, input.at);
    }
    if (node.code == OpCode::scatter_add && is_half(node.dtype)) {
      add_up_in_f32(node, record, result.sizes, target);
    } else {
      scatter_into(target, std::move(node), record, result.sizes);
    }
    last_writes_[target.source] = {};
  }

  void scatter_into(Input target, Node node, const ir::OpRecord& record, const Sizes& sizes) {
    take_indexed_axis(node, record, sizes, target.at);
    node.dtype = target.dtype;
    node.in_place = true;
    node.is_temporary = target.dtype != record.result.dtype;
    append(std::move(node), target.source, target.at);
  }

  /// The sums go to an f32 copy of the destination. If the indices are few, only what they name is copied.
  void add_up_in_f32(const Node& sums, const ir::OpRecord& record, const Sizes& sizes, const Input& target) {
    const Space whole = {sizes};
    if (sums.space.count() * 4 >= whole.count()) {
      Input wide =
          temporary({.op = sums.op, .dtype = DType::f32, .space = whole, .inputs = {target}}, target.at);
      wide.producer = none;
      scatter_into(wide, sums, record, sizes);
      append({.op = sums.op, .dtype = target.dtype, .space = whole, .inputs = {wide}, .in_place = true},
             target.source, target.at);
      return;
    }
    const auto copy_named = [&](Input from, const Input& to) {
      Node gather = {
          .op = sums.op, .code = OpCode::gather, .dtype = from.dtype, .space = {sums.space.extents}};
      take_indexed_axis(gather, record, sizes, from.at);
      from.kind = Input::Kind::indexed_memory;
      gather.inputs = {from, sums.inputs[1]};
      Node scatter = sums;
      scatter.code = OpCode::scatter;
      scatter.inputs[0] = temporary(std::move(gather), sums.space.row_major(sums.space.all()));
      scatter_into(to, std::move(scatter), record, sizes);
    };
    const Input wide = {Input::Kind::memory, DType::f32, new_buffer(whole.count() * size_of(DType::f32)),
                        dense_like(whole, target.at)};
    graph_.buffers[wide.source].is_blank = true;
    copy_named(target, wide);
    scatter_into(wide, sums, record, sizes);
    copy_named(wide, target);
  }

  const ir::Window& window_;
  SizeRecorder& sizes_;
  Graph graph_;
  std::vector<LastWrite> last_writes_;  ///< For each buffer.
};

}  // namespace

Graph build_graph(const ir::Window& window, SizeRecorder& sizes) { return GraphBuilder(window, sizes).run(); }

}  // namespace frit::fusion
