#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fusion/space.h"
#include "ir/window.h"

// The window as values that flow between nodes. An op that overwrites a whole storage defines a new buffer,
// so it has no hazards. Any other write becomes a pure op and an in-place copy, which alone is ordered
// against the buffer's other readers and writers.

namespace frit::fusion {

using NodeId = int;
using BufferId = int;
inline constexpr int none = -1;

using Interleaving = ir::BasicInterleaving<Size>;

/// One version of a storage, or a temporary. It gets memory only if some kernel stores it.
struct Buffer {
  /// Up to this size, a window cannot keep enough of them alive to matter.
  static constexpr std::int64_t small_bytes = 256 << 10;
  /// How many short-lived ones above that size a kernel or a band may keep in use.
  static constexpr int max_large_at_once = 8;

  Size bytes;
  int incoming_slot = none;  ///< The slot whose memory it is at the start.
  int outgoing_slot = none;  ///< The slot that must hold it at the end.
  bool is_blank = false;     ///< It starts with no value, and is written in parts, if at all.
  bool is_new = false;       ///< Likewise, but it may be the memory of a slot that lives on.
  std::optional<Interleaving> interleaving;
  Size pixel_gap = 0;  ///< Unused elements after each pixel's channels. Only a short-lived buffer has any.

  bool is_short_lived() const { return incoming_slot == none && outgoing_slot == none; }
};

struct Input {
  enum class Kind : std::uint8_t {
    memory,
    indexed_memory,  ///< The source of a gather, or the cuts between segments.
    guarded_memory,  ///< Read only where the node's guard holds.
    guard,           ///< Whether it does.
    scalar,
    constant,  ///< Its bits are `at.offset`.
    position,
  };

  Kind kind = Kind::memory;
  DType dtype = DType::f32;
  int source = none;  ///< The buffer, or the index of the scalar.
  Affine at;
  NodeId producer = none;  ///< The node whose value this is, if that could be computed on the spot.

  bool reads_memory() const { return kind <= Kind::guarded_memory; }
};

/// The points where `0 <= index < extent`.
struct Range {
  Affine index;
  Size extent;
};

struct Node {
  int op = 0;  ///< In the window.
  OpCode code = OpCode::cast;
  DType dtype = DType::f32;
  Precision precision = Precision::exact;
  /// Has no axis of extent 1. The outer axes come first, in the order of the result's strides.
  Space space;
  InlineVector<Input, 3> inputs;
  std::vector<Range> guard;  ///< It holds where all of them do.

  BufferId buffer = none;
  Affine result;
  bool in_place = false;
  bool is_temporary = false;  ///< Its buffer is not the op's destination, but a step on the way.

  // For a gather or scatter, the axis that its second input indexes. For segments, that of their results.
  Size indexed_extent;
  Size indexed_stride;
  Size cut_stride;
  Size kept;  ///< How many positions of each row a sort gives.

  // Set by `find_dependencies`.
  bool is_dead = false;
  bool must_store = false;        ///< Something other than a fusable input needs its buffer.
  std::vector<NodeId> followers;  ///< Must run after it, and do not have it as a producer.

  ir::OpKind kind() const { return ir::info_of(code).kind; }
  bool reduces() const { return kind() == ir::OpKind::reduce || kind() == ir::OpKind::contract; }
  bool is_copy() const { return code == OpCode::cast && inputs[0].dtype == dtype; }
  bool is_fill() const { return is_copy() && inputs[0].kind == Input::Kind::scalar; }
  /// Whether it is a cast to 4 bytes from fewer, in memory.
  bool widens() const {
    return code == OpCode::cast && inputs[0].reads_memory() && size_of(dtype) == 4 &&
           size_of(inputs[0].dtype) < 4;
  }
  bool sorts() const { return kind() == ir::OpKind::sort; }
  bool folds_segments() const { return kind() == ir::OpKind::segments; }
  bool is_indexed() const { return kind() == ir::OpKind::gather || kind() == ir::OpKind::scatter; }
  /// Whether it walks an axis in its own way, and so ends its kernel.
  bool is_sequential() const {
    return kind() == ir::OpKind::scan || kind() == ir::OpKind::scatter || sorts() || folds_segments();
  }
  Size result_count() const {
    if (folds_segments()) return space.count(space.outer()) * indexed_extent;
    return space.count(reduces() ? space.outer() : space.all());
  }
};

struct Dataflow {
  std::vector<Node> nodes;  ///< In program order.
  std::vector<Buffer> buffers;
  std::vector<BufferId> final_buffers;  ///< For each slot.

  int node_count() const { return static_cast<int>(nodes.size()); }

  BufferId add_buffer(Size bytes);
  /// Brings the node's axes into their usual form. `result` may lack the axes that it reduces.
  NodeId append(Node node, BufferId buffer, Affine result);
  /// Appends a node that reduces nothing, and whose value is a step on the way. Returns how to read that.
  Input temporary(Node node, const Affine& like);

  /// Keeps the listed nodes, in that order, and finds their dependencies again. Returns each one's new
  /// number.
  std::vector<NodeId> reorder(std::span<const NodeId> order);

  /// For each node, the live ones that have it as a producer.
  std::vector<std::vector<NodeId>> readers() const;
};

Dataflow build_dataflow(const ir::Window& window, SizeRecorder& sizes);

/// Marks the nodes that nothing needs, and orders the others around in-place writes.
void find_dependencies(Dataflow& flow);

}  // namespace frit::fusion
