#pragma once

#include <span>
#include <string_view>

#include "fusion/cluster.h"
#include "fusion/traits.h"

// Whether a node is worth computing at the points of a kernel that reads it.

namespace frit::fusion {

/// Why a node does not join a kernel, as `explain` reports it. Empty if it does.
using Refusal = std::string_view;

/// One input of a member.
struct Use {
  Member* reader;
  int input;

  Cluster& cluster() const { return *reader->cluster; }
  const Affine& at() const { return reader->inputs[input]; }
  bool is_like(const Use& other) const { return &cluster() == &other.cluster() && at() == other.at(); }

  /// Whether it reads all the node's results, each once but for broadcasting.
  bool covers(const Node& node) const;

  /// Where each of the reader's points is in the node's own space, which for a reduction has inner axes.
  Affine position_in(const Node& node) const;
};

class Fitter {
 public:
  Fitter(const Dataflow& flow, std::span<const Traits> traits) : flow_(flow), traits_(traits) {}

  /// Whether computing the node again at each use costs less than storing and loading it.
  bool is_worth_repeating(NodeId id) const;

  /// May give the reader's kernel the inner axes that the node needs, if it has none.
  Refusal fit(NodeId id, const Use& use, std::span<const Use> all_uses, bool is_stored) const;

 private:
  Refusal fit_elementwise(NodeId id, const Use& use, bool is_stored) const;
  Refusal fit_reduction(NodeId id, const Use& use, std::span<const Use> all_uses) const;
  bool can_take_rows(const Use& use, NodeId reduction) const;
  bool feeds_inner_axes(const Member& member) const;

  const Dataflow& flow_;
  std::span<const Traits> traits_;
};

}  // namespace frit::fusion
