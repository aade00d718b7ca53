#include "fusion/rewrite/overlays.h"

#include <algorithm>
#include <map>

#include "fusion/cluster.h"
#include "fusion/rewrite/assembly.h"
#include "fusion/rewrite/edit.h"
#include "fusion/rewrite/images.h"
#include "fusion/traits.h"

namespace frit::fusion {
namespace {

/// Every piece is evaluated at every point, so they have to be few and cheap.
constexpr std::size_t max_pieces = 4;
constexpr int max_piece_cost = 8;
/// Shorter lines waste more than a launch costs, unless there are few of them.
constexpr int min_line = 8;
constexpr int max_with_short_lines = 1 << 12;

/// A plain load is then turned in registers, and a guarded one cannot be.
bool is_transposed(const Affine& at) {
  return std::ranges::count(at.strides, 1) > 0 && abs(at.strides.back()) > 1;
}

/// A write, with the nodes that come along, over the write's axes.
struct Piece {
  std::unique_ptr<Cluster> cluster = std::make_unique<Cluster>();
  Box box;
  bool has_costly_source = false;  ///< One that stays behind, and could have written the piece itself.

  const Member& write() const { return *cluster->members.front(); }
};

class Overlayer {
 public:
  Overlayer(Dataflow& flow, const ir::Target& target) : flow_(flow), target_(target) {}

  void run() {
    for (const auto& [buffer, assembly] : find_assemblies(flow_)) {
      if (!is_possible(buffer, assembly)) continue;
      if (readers_.empty()) readers_ = flow_.readers();
      std::vector<Piece> pieces;
      for (const NodeId write : assembly.writes) {
        if (std::optional<Piece> piece = piece_for(write)) pieces.push_back(std::move(*piece));
      }
      if (pieces.size() == assembly.writes.size() && is_worth_it(buffer, assembly, pieces)) {
        rewrite(buffer, assembly, pieces);
      }
    }
    for (Node& node : flow_.nodes) {
      for (Input& input : node.inputs) {
        const auto top = input.kind == Input::Kind::memory ? tops_.find(input.source) : tops_.end();
        if (top != tops_.end() && flow_.nodes[top->second].dtype == input.dtype &&
            !needs_memory(node, input.source)) {
          input.producer = top->second;
        }
      }
    }
    std::move(edit_).apply();
  }

 private:
  bool is_possible(BufferId id, const Assembly& assembly) const {
    if (!assembly.is_regular || assembly.writes.size() > max_pieces) return false;
    if (assembly.fill == none) return flow_.buffers[id].is_blank && assembly.writes.size() > 1;
    return flow_.nodes[assembly.fill].is_fill();
  }

  /// Whether a reader takes the buffer's elements where they lie, which it could not through a guard.
  bool needs_memory(const Node& reader, BufferId buffer) const {
    if (const auto convolution = Convolution::of(reader, target_)) return convolution->is_wide;
    return reader.is_copy() && flow_.buffers[buffer].interleaving && is_transposed(reader.inputs[0].at);
  }

  bool is_worth_it(BufferId id, const Assembly& assembly, std::span<const Piece> pieces) const {
    const Size elements = pieces[0].box.array.count();
    // A reader's lanes would lie along the array's last axis.
    const auto has_short_lines = [](const Piece& piece) { return piece.box.array.extents.back() < min_line; };
    if (std::ranges::any_of(pieces, has_short_lines) && elements > max_with_short_lines) return false;

    // A product evaluates its inputs once for a whole tile, and another reduction once for each window.
    const auto fuses = [&](NodeId reader) {
      const Node& node = flow_.nodes[reader];
      if (needs_memory(node, id)) return false;
      if (!node.reduces()) return node.kind() == ir::OpKind::elementwise;
      const Traits traits = reduction_traits(node, reader, target_);
      return traits.is_tiled ? !traits.is_for_library && assembly.fill != none
                             : node.space.count() <= elements;
    };
    if (flow_.buffers[id].outgoing_slot == none && std::ranges::all_of(assembly.readers, fuses)) return true;

    // It has to be stored. If a copy fills most of it, an overlay still spares writing that twice.
    return assembly.fill != none && pieces.size() == 1 && !pieces[0].has_costly_source &&
           pieces[0].cluster->space.count() * 2 >= elements;
  }

  /// Of computing a node within a piece, from what is stored anyway. Above the most if it should not be.
  int cost_within(NodeId id, NodeId write, int steps = max_piece_cost) const {
    constexpr int too_much = max_piece_cost + 1;
    const Node& node = flow_.nodes[id];
    const auto comes_between = [&](NodeId follower) { return follower < write; };
    if (steps == 0 || node.kind() != ir::OpKind::elementwise || node.must_store ||
        std::ranges::any_of(node.followers, comes_between)) {
      return too_much;
    }
    int cost = ir::info_of(node.code).cost;
    for (const Input& input : node.inputs) {
      if (input.producer == none || flow_.nodes[input.producer].must_store || cost > max_piece_cost) continue;
      const int own = cost_within(input.producer, write, steps - 1);
      cost += own > max_piece_cost && readers_[input.producer].size() > 1 ? 0 : own;
    }
    return std::min(cost, too_much);
  }

  void bring_sources(Member& member, NodeId write) const {
    const Node& node = flow_.nodes[member.node];
    for (int i = 0; i < node.inputs.size(); ++i) {
      const NodeId id = node.inputs[i].producer;
      if (id == none) continue;
      const Node& source = flow_.nodes[id];
      // The copy that a write begins with is never worth storing.
      const bool is_own_copy = member.node == write && source.op == node.op && source.is_copy();
      if (!is_own_copy && cost_within(id, write) > max_piece_cost) continue;
      if (const auto placement = member.cluster->locate(member.inputs[i], source.space.extents)) {
        Member& added = member.cluster->add(id, source, *placement);
        member.sources[i] = &added;
        bring_sources(added, write);
      }
    }
  }

  std::optional<Piece> piece_for(NodeId id) const {
    const Node& write = flow_.nodes[id];
    Piece piece;
    const Space& space = piece.cluster->space = write.space;
    bring_sources(piece.cluster->add(id, write, Placement::identity(space.rank())), id);
    const std::optional<Box> box =
        Box::of(space, piece.write().result, flow_.buffers[write.buffer].bytes / size_of(write.dtype));
    if (!box || space.rank() > max_rank) return std::nullopt;
    piece.box = *box;
    for (const auto& member : piece.cluster->members) {
      for (int i = 0; i < member->inputs.size(); ++i) {
        const bool is_loaded =
            member->sources[i] == nullptr && flow_.nodes[member->node].inputs[i].reads_memory();
        if (!is_loaded) continue;
        if (is_transposed(member->inputs[i])) return std::nullopt;
        const NodeId source = flow_.nodes[member->node].inputs[i].producer;
        // An interleaved image is filled at its margins alone, so its source may as well store twice.
        piece.has_costly_source |=
            source != none && (flow_.buffers[write.buffer].interleaving ||
                               (!flow_.nodes[source].must_store && readers_[source].size() == 1));
      }
    }
    return piece;
  }

  /// An input of a member, over the whole array. It appends the nodes that compute it.
  Input extended(const Member& member, int which, const Box& box) {
    Input input = flow_.nodes[member.node].inputs[which];
    if (const Member* source = member.sources[which]) {
      const Node original = flow_.nodes[source->node];
      if (original.is_copy()) return extended(*source, 0, box);
      Node node = {.op = original.op,
                   .code = original.code,
                   .dtype = original.dtype,
                   .space = box.array,
                   .guard = box.guard()};
      for (int i = 0; i < original.inputs.size(); ++i) node.inputs.push_back(extended(*source, i, box));
      return flow_.temporary(std::move(node), box.array.row_major(box.array.all()));
    }
    input.at = box.extended(member.inputs[which]);
    if (input.kind == Input::Kind::memory) input.kind = Input::Kind::guarded_memory;
    input.producer = none;
    return input;
  }

  void rewrite(BufferId buffer, const Assembly& assembly, std::span<const Piece> pieces) {
    std::optional<Input> beneath;
    if (assembly.fill != none) {
      beneath = flow_.nodes[assembly.fill].inputs[0];
      edit_.remove(assembly.fill);
    }
    for (const Piece& piece : pieces) {
      const NodeId id = piece.write().node;
      const Space& array = piece.box.array;
      const Affine whole = array.row_major(array.all());
      const Affine nowhere = array.row_major(0);
      Node overlay = {.op = flow_.nodes[id].op,
                      .dtype = flow_.nodes[id].dtype,
                      .space = array,
                      .guard = piece.box.guard()};
      overlay.inputs = {extended(piece.write(), 0, piece.box)};
      if (beneath) {
        beneath->at = beneath->reads_memory() ? whole : nowhere;
        overlay.code = OpCode::where;
        overlay.inputs = {{Input::Kind::guard, DType::boolean, none, nowhere}, overlay.inputs[0], *beneath};
      }
      if (&piece != &pieces.back()) {
        beneath = flow_.temporary(std::move(overlay), whole);
      } else {
        overlay.is_temporary = flow_.nodes[id].is_temporary;
        tops_[buffer] = flow_.append(std::move(overlay), buffer, whole);
      }
      edit_.replace(id);
    }
    flow_.buffers[buffer].is_blank = false;
  }

  Dataflow& flow_;
  const ir::Target& target_;
  Edit edit_{flow_};
  std::vector<std::vector<NodeId>> readers_;
  std::map<BufferId, NodeId> tops_;  ///< The last overlay of each buffer that has been rewritten.
};

}  // namespace

void overlay_pieces(Dataflow& flow, const ir::Target& target) { Overlayer(flow, target).run(); }

}  // namespace frit::fusion
