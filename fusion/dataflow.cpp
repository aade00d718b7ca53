#include "fusion/dataflow.h"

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
  InlineVector<Affine*, 4 + ir::max_axes> affines = {&node.result};
  for (Input& input : node.inputs) affines.push_back(&input.at);
  for (Range& range : node.guard) affines.push_back(&range.index);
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

class DataflowBuilder {
 public:
  DataflowBuilder(const ir::Window& window, SizeRecorder& sizes) : window_(window), sizes_(sizes) {
    for (int slot = 0; slot < window.slot_count(); ++slot) {
      flow_.final_buffers.push_back(flow_.add_buffer(sizes.input(window.slots[slot].bytes)));
      Buffer& buffer = flow_.buffers.back();
      buffer.is_new = window.slots[slot].is_new != 0;
      buffer.is_blank = window.slots[slot].is_temporary();
      if (!buffer.is_blank) buffer.incoming_slot = slot;
    }
    for (const auto [data, slot, dtype] : window.interleaved) {
      flow_.buffers[slot].interleaving = {sizes.input(data), sizes.input(data + 1), dtype};
    }
    flow_.nodes.reserve(window.ops.size());
  }

  Dataflow run() && {
    for (int op = 0; op < window_.op_count(); ++op) add_op(op);
    for (int slot = 0; slot < window_.slot_count(); ++slot) {
      if (window_.slots[slot].fate != ir::Fate::dies) {
        flow_.buffers[flow_.final_buffers[slot]].outgoing_slot = slot;
      }
    }
    return std::move(flow_);
  }

 private:
  /// What was last written to a slot.
  struct LastWrite {
    NodeId value = none;
    bool is_whole = false;
    View view;    ///< For a part: where it went,
    Affine home;  ///< and where its elements are in the value's own buffer.
  };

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
    Input input = {Input::Kind::memory, operand.dtype, flow_.final_buffers[operand.slot]};
    const LastWrite& last = last_writes_[operand.slot];
    if (last.value != none && flow_.nodes[last.value].dtype == operand.dtype &&
        (last.is_whole || last.view == view)) {
      input.producer = last.value;
      input.source = flow_.nodes[last.value].buffer;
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
    Node node = {.op = op,
                 .code = record.code,
                 .dtype = record.result.dtype,
                 .precision = record.precision,
                 .space = {result.sizes}};
    if (node.folds_segments()) take_cuts(node, views);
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
    } else if (node.sorts()) {
      node.kept = result.sizes[std::countr_zero(record.axes)];
      if (node.space.count(node.space.inner) == 1) make_constant(node, result, 0);
    } else if (node.space.count() == 0) {
      make_constant(node, result, ir::identity_of(record.info().combiner, node.dtype));
    } else if (node.folds_segments()) {
      node.inputs[1].kind = Input::Kind::indexed_memory;
      node.inputs[1].producer = none;
    }
    write(std::move(node), record, result);
  }

  /// The cuts lie along no axis of the node. With none, it is a plain reduction.
  static void take_cuts(Node& node, InlineVector<View, 3>& views) {
    const View cuts = std::exchange(views[1], {.at = {views[1].at.offset}});
    node.cut_stride = cuts.at.strides[0];
    if (cuts.sizes[0] != 0) return;
    node.code = ir::reduction_like(node.code);
    views.erase(1);
  }

  static void make_constant(Node& node, const View& result, ir::Word bits) {
    node.code = OpCode::cast;
    node.space = {result.sizes};
    const Affine at = {static_cast<std::int64_t>(bits), Sizes(node.space.rank(), 0)};
    node.inputs = {{Input::Kind::constant, node.dtype, none, at}};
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

  void write(Node node, const ir::OpRecord& record, const View& result) {
    const Space space = {result.sizes};
    const Affine home = space.dense_like(result.at);
    const Node copy = {.op = node.op, .dtype = node.dtype, .space = space, .in_place = true};
    const BufferId buffer = flow_.add_buffer(space.count() * size_of(node.dtype));
    Affine at = home;
    if (node.folds_segments()) take_indexed_axis(node, record, result.sizes, at);
    const NodeId value = flow_.append(std::move(node), buffer, at);

    BufferId& target = flow_.final_buffers[record.result.slot];
    if (window_.slots[record.result.slot].fate != ir::Fate::pinned && home == result.at &&
        flow_.buffers[buffer].bytes == flow_.buffers[target].bytes) {
      target = buffer;
      last_writes_[record.result.slot] = {value, true};
      return;
    }
    flow_.nodes[value].is_temporary = true;
    Node store = copy;
    store.inputs = {{Input::Kind::memory, store.dtype, buffer, home, value}};
    flow_.append(std::move(store), target, result.at);
    last_writes_[record.result.slot] = {value, false, result, home};
  }

  void add_scatter(Node node, const ir::OpRecord& record, const View& result) {
    if (node.space.count() == 0) return;
    const Input target = {Input::Kind::memory, node.dtype, flow_.final_buffers[record.result.slot],
                          result.at};
    for (Input& input : node.inputs) {
      if (!input.reads_memory() || input.source != target.source) continue;
      // It must be read before anything is written.
      input = flow_.temporary(
          {.op = node.op, .dtype = input.dtype, .space = {node.space.extents}, .inputs = {input}}, input.at);
    }
    if (record.info().accumulates() && is_half(node.dtype)) {
      accumulate_in_f32(node, record, result.sizes, target);
    } else {
      scatter_into(target, std::move(node), record, result.sizes);
    }
    last_writes_[record.result.slot] = {};
  }

  void scatter_into(Input target, Node node, const ir::OpRecord& record, const Sizes& sizes) {
    take_indexed_axis(node, record, sizes, target.at);
    node.dtype = target.dtype;
    node.in_place = true;
    node.is_temporary = target.dtype != record.result.dtype;
    flow_.append(std::move(node), target.source, target.at);
  }

  /// The sums or products go to an f32 copy of the destination. If the indices are few, only what they name
  /// is copied.
  void accumulate_in_f32(const Node& sums, const ir::OpRecord& record, const Sizes& sizes,
                         const Input& target) {
    const Space whole = {sizes};
    if (sums.space.count() * 4 >= whole.count()) {
      Input wide = flow_.temporary({.op = sums.op, .dtype = DType::f32, .space = whole, .inputs = {target}},
                                   target.at);
      wide.producer = none;
      scatter_into(wide, sums, record, sizes);
      flow_.append({.op = sums.op, .dtype = target.dtype, .space = whole, .inputs = {wide}, .in_place = true},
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
      scatter.inputs[0] = flow_.temporary(std::move(gather), sums.space.row_major(sums.space.all()));
      scatter_into(to, std::move(scatter), record, sizes);
    };
    const Input wide = {Input::Kind::memory, DType::f32,
                        flow_.add_buffer(whole.count() * size_of(DType::f32)), whole.dense_like(target.at)};
    flow_.buffers[wide.source].is_blank = true;
    copy_named(target, wide);
    scatter_into(wide, sums, record, sizes);
    copy_named(wide, target);
  }

  const ir::Window& window_;
  SizeRecorder& sizes_;
  Dataflow flow_;
  std::vector<LastWrite> last_writes_{window_.slots.size()};
};

}  // namespace

BufferId Dataflow::add_buffer(Size bytes) {
  buffers.push_back({bytes});
  return static_cast<BufferId>(buffers.size() - 1);
}

NodeId Dataflow::append(Node node, BufferId buffer, Affine result) {
  if (result.strides.size() < node.space.rank()) {
    for (const int axis : list_axes(node.space.inner)) result.strides.insert(axis, 0);
  }
  node.buffer = buffer;
  node.result = result;
  normalize_axes(node);
  nodes.push_back(std::move(node));
  return node_count() - 1;
}

Input Dataflow::temporary(Node node, const Affine& like) {
  const DType dtype = node.dtype;
  const Affine home = node.space.dense_like(like);
  const BufferId buffer = add_buffer(node.space.count() * size_of(dtype));
  node.is_temporary = true;
  return {Input::Kind::memory, dtype, buffer, home, append(std::move(node), buffer, home)};
}

std::vector<NodeId> Dataflow::reorder(std::span<const NodeId> order) {
  std::vector<NodeId> numbers(nodes.size(), none);
  std::vector<Node> kept;
  kept.reserve(order.size());
  for (const NodeId id : order) {
    numbers[id] = static_cast<NodeId>(kept.size());
    for (Input& input : kept.emplace_back(std::move(nodes[id])).inputs) {
      if (input.producer != none) input.producer = numbers[input.producer];
    }
    kept.back().followers.clear();
  }
  nodes = std::move(kept);
  find_dependencies(*this);
  return numbers;
}

std::vector<std::vector<NodeId>> Dataflow::readers() const {
  std::vector<std::vector<NodeId>> all(nodes.size());
  for (NodeId id = 0; id < node_count(); ++id) {
    for (const Input& input : nodes[id].inputs) {
      if (input.producer != none && !nodes[id].is_dead) all[input.producer].push_back(id);
    }
  }
  return all;
}

Dataflow build_dataflow(const ir::Window& window, SizeRecorder& sizes) {
  return DataflowBuilder(window, sizes).run();
}

}  // namespace frit::fusion
