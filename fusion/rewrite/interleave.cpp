#include "fusion/rewrite/interleave.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "fusion/cluster.h"
#include "fusion/rewrite/images.h"
#include "fusion/traits.h"

namespace frit::fusion {
namespace {

constexpr int result = -1;  ///< In place of an input's number.

// Pixels that lie a multiple of `aliasing_bytes` apart fall in so few cache sets that a wide window does not
// stay in them. A line of gap spreads them over all.
constexpr int cache_line = 64;
constexpr int aliasing_bytes = 4 * cache_line;
constexpr int min_wide_window = 32;

Affine& operand(Node& node, int which) { return which == result ? node.result : node.inputs[which].at; }

int indexed_operand(const Node& node) { return node.code == OpCode::gather ? 0 : result; }

/// Gives a gather or a scatter a last axis, over the elements that its index may pick. They can then be
/// found and moved as those of any other operand are.
void unfold_index(Node& node) {
  InlineVector<Affine*, 4> affines = {&node.result};
  for (Input& input : node.inputs) affines.push_back(&input.at);
  node.space.append(node.indexed_extent, false, affines);
  operand(node, indexed_operand(node)).strides.back() = node.indexed_stride;
}

void fold_index(Node& node) {
  node.indexed_stride = std::exchange(operand(node, indexed_operand(node)).strides.back(), 0);
  node.space.extents.back() = 1;
}

Size pixel_pitch(const Buffer& buffer) { return buffer.interleaving.value().channels + buffer.pixel_gap; }

/// The planar array that a buffer stands for.
Space array_of(const Buffer& buffer) {
  const auto& [channels, area, dtype] = buffer.interleaving.value();
  return {{buffer.bytes / (pixel_pitch(buffer) * area * size_of(dtype)), channels, area}};
}

Affine interleaved_places(const Buffer& buffer) {
  return {0, {pixel_pitch(buffer) * buffer.interleaving.value().area, 1, pixel_pitch(buffer)}};
}

/// Finds an operand in the array of an interleaved buffer. It splits the node's axes where it has to.
std::optional<Placement> locate(Node& node, int which, const Buffer& buffer) {
  Cluster cluster = {.space = node.space};
  // A scatter has to keep the order of its writes.
  if (node.is_indexed()) cluster.fixed_rank = 1 + std::popcount(node.space.inner);
  const Member& member = cluster.add(none, node, Placement::identity(node.space.rank()));
  std::optional<Placement> placement = cluster.locate(operand(node, which), array_of(buffer).extents);
  node.space = cluster.space;
  node.result = member.result;
  for (int i = 0; i < node.inputs.size(); ++i) node.inputs[i].at = member.inputs[i];
  return placement;
}

/// A buffer that holds a value, with the node that a reader may compute it by.
struct Home {
  BufferId buffer = none;
  NodeId maker = none;

  explicit operator bool() const { return buffer != none; }
};

/// Where the value of one of the program's buffers is by now. It may be in both places.
struct Homes {
  Home planar;
  Home interleaved;
  bool was_made_interleaved = false;  ///< Its readers then follow. A mere copy changes nobody's mind.
  bool is_uniform = false;            ///< It is blank or filled, and so has no layout yet.
  bool has_wide_windows = false;      ///< A depthwise convolution reads many of its pixels again and again.
  NodeId last_writer = none;
  NodeId convolution = none;  ///< The first that slides over it.
};

class Interleaver {
 public:
  Interleaver(Dataflow& flow, const ir::Target& target, bool results_may_stay)
      : flow_(flow), target_(target), results_may_stay_(results_may_stay) {
    for (BufferId id = 0; id < std::ssize(flow.buffers); ++id) {
      const Buffer& buffer = flow.buffers[id];
      homes_.push_back(buffer.interleaving
                           ? Homes{.interleaved = {id}, .was_made_interleaved = true}
                           : Homes{.planar = {id}, .is_uniform = buffer.is_blank || buffer.is_new});
      has_work_ |= buffer.interleaving.has_value();
    }
    for (NodeId id = 0; id < flow.node_count(); ++id) {
      const Node& node = flow.nodes[id];
      const auto& found =
          convolutions_.emplace_back(node.is_dead ? std::nullopt : Convolution::of(node, target));
      if (!node.is_dead) homes_[node.buffer].last_writer = id;
      if (!found || !node.inputs[found->image].reads_memory()) continue;
      NodeId& first = homes_[node.inputs[found->image].source].convolution;
      if (first == none) first = id;
      has_work_ = has_work_ || found->is_wide;
      if (reduction_traits(node, id, target).is_tiled || node.space.count(node.space.inner) < min_wide_window)
        continue;
      for (const Input& input : node.inputs) {
        if (input.reads_memory()) homes_[input.source].has_wide_windows = true;
      }
    }
  }

  void run() {
    if (!has_work_) return;
    old_nodes_ = std::exchange(flow_.nodes, {});
    for (NodeId id = 0; id < std::ssize(old_nodes_); ++id) {
      if (!old_nodes_[id].is_dead) rewrite(id);
    }
    for (BufferId& id : flow_.final_buffers) {
      const Homes& homes = homes_[id];
      // Other streams may be reading a storage that this window only reads.
      if (homes.last_writer == none) continue;
      const int slot = std::exchange(flow_.buffers[id].outgoing_slot, none);
      id = results_may_stay_ && homes.was_made_interleaved ? homes.interleaved.buffer : homes.planar.buffer;
      if (id == none) id = homes.interleaved.buffer;
      flow_.buffers[id].outgoing_slot = slot;
    }
    // A copy of a weight would otherwise come between a padding and its convolution, and end their band.
    std::vector<NodeId> order(flow_.nodes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order,
                                  [&](NodeId id) { return std::ranges::binary_search(early_copies_, id); });
    flow_.reorder(order);
  }

 private:
  std::optional<Interleaving> wish(const Node& node, int which, ImageAxes axes) const {
    const Input& own = which == result ? Input{.dtype = node.dtype, .source = node.buffer, .at = node.result}
                                       : node.inputs[which];
    return axes.interleaving_for(node.space, own.at, flow_.buffers[own.source].bytes, own.dtype,
                                 target_.min_interleaved_channels);
  }

  void rewrite(NodeId id) {
    Node node = old_nodes_[id];
    const std::optional<Convolution>& convolution = convolutions_[id];
    const bool is_tiled = node.reduces() && reduction_traits(node, id, target_).is_tiled;
    if (node.is_indexed()) unfold_index(node);
    const std::optional<ImageAxes> found = axes_of(node, convolution);
    const bool stays_planar = !found;
    const ImageAxes axes = found.value_or(ImageAxes());

    // The wishes come first, since a split renumbers the axes.
    std::array<std::optional<Interleaving>, 3> wishes;
    for (int i = 0; i < node.inputs.size(); ++i) {
      // A copy turns its input as it goes, and a product as it packs.
      const bool turns_it = node.is_copy() || (is_tiled && !(convolution && convolution->image == i));
      if (node.inputs[i].reads_memory() && !turns_it) wishes[i] = wish(node, i, axes);
    }
    const std::optional<Interleaving> result_wish = wish(node, result, axes);

    for (int i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i].reads_memory()) continue;
      const bool may_follow = !stays_planar || (is_tiled && convolution->image != i);
      read(node, i, may_follow, wishes[i]);
    }
    if (is_tiled && convolution && !stays_planar && !convolution->gives_weights && !target_.packs_weights)
      turn_weights(node, convolution->image);
    const BufferId buffer = node.buffer;
    if (node.in_place) {
      update(std::move(node), !stays_planar, result_wish);
    } else {
      define(std::move(node), result_wish);
    }
    Homes& homes = homes_[buffer];
    const bool gives_weights = convolution && convolution->gives_weights;
    const bool is_due = homes.last_writer == id && flow_.buffers[buffer].outgoing_slot != none;
    if (gives_weights || (is_due && !results_may_stay_)) make_planar(buffer, old_nodes_[id].op);
    // What reads a weight's gradient reads the weight too, and an optimiser's state.
    if (gives_weights) homes = {.planar = homes.planar, .last_writer = homes.last_writer};
  }

  /// Copies them, if they do not run along the channels as the windows of the image do.
  void turn_weights(Node& convolution, int image) {
    const Space& space = convolution.space;
    Input& weights = convolution.inputs[1 - image];
    Affine order = convolution.inputs[image].at;
    if (!weights.reads_memory() || weights.at.strides[space.by_stride(space.inner, order).back()] == 1)
      return;
    Node copy = {.op = convolution.op, .dtype = weights.dtype, .space = {space.extents}, .inputs = {weights}};
    const AxisMask unread = weights.at.broadcast_axes();
    for (const int axis : list_axes(unread)) copy.space.extents[axis] = 1;
    const auto [least, greatest] = space.bounds(order);
    for (const int axis : list_axes(space.outer())) order.strides[axis] = greatest - least + 1;
    weights = flow_.temporary(std::move(copy), order);
    weights.producer = none;
    for (const int axis : list_axes(unread)) weights.at.strides[axis] = 0;
  }

  /// Nothing if the node stays planar.
  std::optional<ImageAxes> axes_of(Node& node, const std::optional<Convolution>& convolution) const {
    if (convolution) return convolution->is_wide ? std::optional(convolution->axes) : std::nullopt;
    if (node.is_sequential() && !node.is_indexed()) return std::nullopt;
    ImageAxes axes = axes_from_inputs(node);
    if (!node.is_indexed()) return axes;

    // It follows if its index picks among pixels, as in resampling and in the gradient of pooling.
    const int indexed = indexed_operand(node);
    const AxisMask picking = operand(node, indexed).broadcast_axes() | (1U << (node.space.rank() - 1));
    if ((axes.pixels & picking) == 0) return std::nullopt;
    axes = {axes.pixels | picking, axes.images & ~picking};
    return wish(node, indexed, axes) ? std::optional(axes) : std::nullopt;
  }

  ImageAxes axes_from_inputs(Node& node) const {
    InlineVector<int, 3> leaders;
    for (int i = 0; i < node.inputs.size(); ++i) {
      const Input& input = node.inputs[i];
      if (input.reads_memory() && homes_[input.source].was_made_interleaved && find(node, i))
        leaders.push_back(i);
    }
    if (leaders.empty() && !node.is_indexed() && flow_.buffers[node.buffer].outgoing_slot == none)
      return ImageAxes::of_channels_last(node);
    // One input's splits renumber the axes of another.
    ImageAxes axes;
    for (const int leader : leaders) {
      const int rank = node.space.rank();
      const std::optional<Placement> placement = find(node, leader);
      if (!placement || node.space.rank() != rank) return {};
      for (int axis = 0; axis < rank; ++axis) {
        if (placement->axes[axis] == 0) axes.images |= 1U << axis;
        if (placement->axes[axis] == 2) axes.pixels |= 1U << axis;
      }
    }
    return {axes.pixels, axes.images & ~axes.pixels};
  }

  /// An operand, in the interleaved home of its buffer.
  std::optional<Placement> find(Node& node, int which) const {
    const Home home = homes_[which == result ? node.buffer : node.inputs[which].source].interleaved;
    const DType dtype = which == result ? node.dtype : node.inputs[which].dtype;
    if (!home || flow_.buffers[home.buffer].interleaving.value().dtype != dtype) return std::nullopt;
    return locate(node, which, flow_.buffers[home.buffer]);
  }

  /// Moves an operand into an interleaved buffer, unless that would leave it with no strides.
  bool try_move(Node& node, int which, BufferId buffer) const {
    const std::optional<Placement> placement = locate(node, which, flow_.buffers[buffer]);
    if (placement) operand(node, which) = placement->pull_back(interleaved_places(flow_.buffers[buffer]));
    return placement.has_value();
  }

  void read(Node& node, int which, bool may_follow, const std::optional<Interleaving>& wished) {
    Input& input = node.inputs[which];
    const BufferId buffer = input.source;
    Homes& homes = homes_[buffer];
    if (wished && !homes.interleaved && reads_much(node, input))
      copy_interleaved(buffer, *wished, node.op, input);
    const bool follows = may_follow && (homes.was_made_interleaved || wished) && find(node, which) &&
                         try_move(node, which, homes.interleaved.buffer);
    if (!follows) make_planar(buffer, node.op);
    const Home home = follows ? homes.interleaved : homes.planar;
    input.source = home.buffer;
    if (input.producer != none) input.producer = home.maker;
  }

  bool reads_much(const Node& node, const Input& input) const {
    const Size points = node.space.count(node.space.all() & ~input.at.broadcast_axes());
    return points * size_of(input.dtype) * 4 >= flow_.buffers[input.source].bytes;
  }

  BufferId add_home(BufferId buffer, const std::optional<Interleaving>& interleaving) {
    const BufferId added = flow_.add_buffer(flow_.buffers[buffer].bytes);
    Buffer& home = flow_.buffers[added];
    home.interleaving = interleaving;
    const bool may_outlive =
        homes_[buffer].last_writer != none && flow_.buffers[buffer].outgoing_slot != none;
    if (interleaving && homes_[buffer].has_wide_windows && !may_outlive) {
      const Size pixel_bytes = interleaving->channels * size_of(interleaving->dtype);
      if (pixel_bytes % aliasing_bytes == 0) {
        home.pixel_gap = cache_line / size_of(interleaving->dtype);
        home.bytes = home.bytes / pixel_bytes * (pixel_bytes + cache_line);
      }
    }
    return added;
  }

  void copy_interleaved(BufferId buffer, const Interleaving& interleaving, int op, const Input& reading) {
    Homes& homes = homes_[buffer];
    homes.interleaved = {add_home(buffer, interleaving)};
    const Space array = array_of(flow_.buffers[homes.interleaved.buffer]);
    const Input source = {Input::Kind::memory, interleaving.dtype, homes.planar.buffer,
                          array.row_major(array.all()), reading.producer != none ? homes.planar.maker : none};
    const NodeId copy = flow_.append(
        {.op = op, .dtype = source.dtype, .space = array, .inputs = {source}, .is_temporary = true},
        homes.interleaved.buffer, interleaved_places(flow_.buffers[homes.interleaved.buffer]));
    if (homes.last_writer == none && known_at_most(flow_.buffers[buffer].bytes, Buffer::small_bytes))
      early_copies_.push_back(copy);
  }

  /// `op` is the one that needs it.
  void make_planar(BufferId buffer, int op) {
    Homes& homes = homes_[buffer];
    if (homes.planar) return;
    homes.planar = {add_home(buffer, std::nullopt)};
    const Buffer& from = flow_.buffers[homes.interleaved.buffer];
    const Space array = array_of(from);
    const Input source = {Input::Kind::memory, from.interleaving.value().dtype, homes.interleaved.buffer,
                          interleaved_places(from)};
    Node copy = {.op = op, .dtype = source.dtype, .space = array, .inputs = {source}, .is_temporary = true};
    if (homes.interleaved.maker != none) {  // The copy then writes what the op's destination is to hold.
      copy.op = old_nodes_[homes.last_writer].op;
      copy.is_temporary =
          old_nodes_[homes.last_writer].is_temporary || old_nodes_[homes.last_writer].in_place;
    }
    flow_.append(std::move(copy), homes.planar.buffer, array.row_major(array.all()));
  }

  NodeId append(Node node, BufferId buffer) {
    if (node.is_indexed()) fold_index(node);
    node.is_temporary |= flow_.buffers[buffer].interleaving.has_value();
    const Affine at = node.result;
    return flow_.append(std::move(node), buffer, at);
  }

  void define(Node node, const std::optional<Interleaving>& wished) {
    const BufferId buffer = node.buffer;
    Homes& homes = homes_[buffer];
    const BufferId other = wished ? add_home(buffer, wished) : none;
    if (wished && try_move(node, result, other)) {
      homes.planar = {};
      homes.interleaved = {other, append(std::move(node), other)};
      homes.was_made_interleaved = true;
    } else {
      homes.is_uniform = node.is_fill();
      homes.planar = {buffer, append(std::move(node), buffer)};
    }
  }

  /// The first piece to be written settles the layout of a padded or joined tensor, unless a convolution
  /// awaits it.
  void settle(const Node& piece, std::optional<Interleaving> wished) {
    Homes& homes = homes_[piece.buffer];
    if (homes.convolution != none) {
      const Convolution& reader = convolutions_[homes.convolution].value();
      wished = reader.is_wide ? wish(old_nodes_[homes.convolution], reader.image, reader.axes) : std::nullopt;
    }
    if (!wished) return;
    const BufferId other = add_home(piece.buffer, wished);
    if (homes.planar.maker == none) {
      flow_.buffers[other].is_blank = true;
    } else {
      Node fill = flow_.nodes[homes.planar.maker];
      fill.space = {{flow_.buffers[other].bytes / size_of(fill.dtype)}};
      fill.inputs[0].at = fill.space.row_major(0);
      fill.result = fill.space.row_major(1);
      append(std::move(fill), other);
    }
    homes.interleaved = {other};
    homes.was_made_interleaved = true;
  }

  void update(Node node, bool may_follow, const std::optional<Interleaving>& wished) {
    Homes& homes = homes_[node.buffer];
    if (std::exchange(homes.is_uniform, false) && may_follow) settle(node, wished);
    if (may_follow && homes.was_made_interleaved && find(node, result) &&
        try_move(node, result, homes.interleaved.buffer)) {
      homes.planar = {};
      homes.interleaved.maker = none;
      append(std::move(node), homes.interleaved.buffer);
      return;
    }
    make_planar(node.buffer, node.op);
    homes.planar.maker = none;
    homes.interleaved = {};
    homes.was_made_interleaved = false;
    append(std::move(node), homes.planar.buffer);
  }

  Dataflow& flow_;
  const ir::Target& target_;
  bool results_may_stay_;
  bool has_work_ = false;
  std::vector<Homes> homes_;                              ///< For each of the program's buffers.
  std::vector<std::optional<Convolution>> convolutions_;  ///< For each of its nodes.
  std::vector<Node> old_nodes_;
  std::vector<NodeId> early_copies_;
};

}  // namespace

void interleave_channels(Dataflow& flow, const ir::Target& target, bool results_may_stay) {
  if (target.min_interleaved_channels > 0) Interleaver(flow, target, results_may_stay).run();
}

}  // namespace frit::fusion
