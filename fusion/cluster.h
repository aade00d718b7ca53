#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "fusion/dataflow.h"

// A cluster is a kernel in the making: nodes that are computed over one iteration space. A view between two
// of them is no more than a change of coordinates.

namespace frit::fusion {

struct Cluster;

/// A node as it is computed in one cluster. A cheap node may be in several, or in one several times.
struct Member {
  NodeId node = none;
  Cluster* cluster = nullptr;
  bool is_stored = false;

  // Over the cluster's axes.
  Affine result;
  InlineVector<Affine, 3> inputs;
  std::vector<Affine> guard;

  /// For each input, the member that computes it. Without one, it is loaded.
  std::array<const Member*, 3> sources{};

  /// Those that its result or an input varies along.
  AxisMask axes() const;
  AxisMask folded_axes() const { return axes() & result.broadcast_axes(); }
};

/// Where a cluster's points lie in a dense row-major array.
struct Placement {
  Sizes start;    ///< For each axis of the array.
  AxisList axes;  ///< For each axis of the cluster, the array's axis that it moves along, or `none`,
  Sizes steps;    ///< and by how much.

  static Placement identity(int rank);

  /// A function over the array's axes, as one over the cluster's.
  Affine pull_back(const Affine& at) const;
};

struct Cluster {
  enum class Kind : std::uint8_t {
    open,
    tiled,       ///< Has its contraction, and takes no other reduction.
    sequential,  ///< Has a scan or a scatter.
    segments,    ///< Has a fold of segments, and stores nothing else.
    sealed,      ///< A library's contraction, which takes nothing more.
    sort,        ///< Nor does a sort.
    chain,       ///< Has its products and reductions, and takes no other.
  };

  int number = 0;
  Kind kind = Kind::open;
  Space space;
  std::vector<std::unique_ptr<Member>> members;  ///< The first is the one that started the cluster.
  std::string_view reason;                       ///< Why that one did not join a later kernel.
  int fixed_rank = 0;  ///< How many of the last axes may not be split, such as all but a chain's batches.
  bool has_parallel_rows =
      false;  ///< The first of those may be, into more batches and rows that fill a tile.

  AxisMask fixed_axes() const { return space.all() & ~(space.all() >> fixed_rank); }

  Member& add(NodeId id, const Node& node, const Placement& placement);
  void select(const AxisList& axes) { space.select(axes, affines()); }
  void append_axis(Size extent) { space.append(extent, true, affines()); }
  void append_inner_axes(const Space& reduction);
  /// Makes all axes outer again, and removes those that were appended.
  void drop_inner_axes();

  /// Finds the coordinates of `at`, a position in a row-major array, splitting the cluster's axes where one
  /// runs over several of the array's. Fails if they are not affine.
  std::optional<Placement> locate(Affine at, const Sizes& array);

  /// The other way: where a reader of a member is at each point. The reader has `read_at` over its own space,
  /// and must meet each of the member's results once, but for axes that it broadcasts them along.
  std::optional<Placement> locate_reader(const Space& reader, const Affine& read_at, const Affine& result);

  /// Takes over the members of a cluster whose space lies there.
  void absorb(Cluster& other, const Placement& placement);

  /// Takes over the members of a cluster with as many points. `own_key` and `other_key` number the points of
  /// the two densely, and say which correspond. Fails if the axes cannot be made to agree.
  bool absorb(Cluster& other, Affine own_key, Affine other_key);

 private:
  std::vector<Affine*> affines();
  bool may_split(int axis, Size factor) const;
  void take_members(Cluster& other);
  std::optional<Placement> locate_and_follow(Affine& at, const Sizes& array);
};

}  // namespace frit::fusion
