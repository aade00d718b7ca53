// Writes a cluster's members down as kernel IR, in program order and over the cluster's axes.

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "fusion/lower/lower.h"

namespace frit::fusion {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

class Emitter {
 public:
  Emitter(const Dataflow& flow, const Cluster& cluster, const ir::Target& target)
      : flow_(flow), cluster_(cluster), target_(target) {}

  Draft run() && {
    draft_.space = cluster_.space;
    draft_.reason = cluster_.reason;
    if (cluster_.kind == Cluster::Kind::chain) draft_.kernel.form = ir::Form::chain;
    std::vector<const Member*> members;
    for (const auto& member : cluster_.members) members.push_back(member.get());
    std::ranges::stable_sort(members, {}, &Member::node);
    for (const Member* member : members) {
      const Node& node = flow_.nodes[member->node];
      values_[member] = emit(*member, node);
      draft_.ops.push_back(node.op);
    }
    for (const Member* member : members) {
      if (member->is_stored) store(*member, flow_.nodes[member->node]);
    }
    return std::move(draft_);
  }

 private:
  const ir::Instruction& instruction(ValueId id) const { return draft_.kernel.code[id]; }

  ValueId position(const Affine& at, DType dtype) {
    return draft_.access({.step = Step::position}, {Reference::Kind::position, none, dtype, at});
  }

  /// A narrow position fills more lanes than an i64 that is then narrowed.
  ValueId cast(ValueId value, DType dtype) {
    const ir::Instruction source = instruction(value);
    const bool narrows =
        source.step == Step::position && is_integer(dtype) && size_of(dtype) < size_of(source.dtype);
    return narrows ? position(Affine(draft_.references[source.slot].at), dtype) : draft_.cast(value, dtype);
  }

  /// Where the node's guard holds; `no_value` if that is everywhere in this kernel.
  ValueId guard(const Member& member, const Node& node) {
    ValueId all = no_value;
    for (std::size_t i = 0; i < node.guard.size(); ++i) {
      const Range range = {member.guard[i], node.guard[i].extent};
      const auto [least, greatest] = draft_.space.bounds(range.index);
      if (known_at_most(0, least) && known_at_most(greatest + 1, range.extent)) continue;
      auto known = std::ranges::find_if(guards_, [&](const Guard& other) {
        return other.within == all && other.range.index == range.index && other.range.extent == range.extent;
      });
      if (known == guards_.end()) {
        // An index below 0 wraps to one beyond any extent.
        const ValueId index = position(range.index, DType::u32);
        const ValueId holds =
            draft_.compute(OpCode::less, index, draft_.scalar(DType::u32, {none, range.extent}));
        known = guards_.insert(
            known, {range, all, all == no_value ? holds : draft_.compute(OpCode::bit_and, all, holds)});
      }
      all = known->holds;
    }
    return all;
  }

  ValueId load(const Input& input, const Affine& at, ValueId guard) {
    for (const ValueId load : loads_) {
      const Reference& known = draft_.references[instruction(load).slot];
      if (known.buffer == input.source && known.dtype == input.dtype &&
          instruction(load).inputs[1] == guard && known.at == at) {
        return load;
      }
    }
    return loads_.emplace_back(
        draft_.access({.step = Step::load, .inputs = {no_value, guard, no_value}},
                      {Reference::Kind::load, input.source, input.dtype, at, guard != no_value}));
  }

  ValueId input(const Member& member, int which) {
    if (member.sources[which] != nullptr) return values_.at(member.sources[which]);
    const Node& node = flow_.nodes[member.node];
    const Input& input = node.inputs[which];
    const Affine& at = member.inputs[which];
    switch (input.kind) {
      case Input::Kind::scalar: return draft_.scalar(input.dtype, {input.source});
      case Input::Kind::constant: return draft_.scalar(input.dtype, {none, at.offset});
      case Input::Kind::position: return position(at, DType::i64);
      case Input::Kind::guard: {
        const ValueId holds = guard(member, node);
        return holds != no_value ? holds : draft_.constant(DType::boolean, true);
      }
      case Input::Kind::guarded_memory: return load(input, at, guard(member, node));
      default: return load(input, at, no_value);
    }
  }

  ValueId checked(const Node& node, ValueId index, ValueId extent) {
    return draft_.access({.step = Step::check, .inputs = {index, extent, no_value}},
                         {.kind = Reference::Kind::check,
                          .dtype = DType::i64,
                          .at = {0, Sizes(draft_.space.rank(), 0)},
                          .op = node.op});
  }

  /// How many elements the checked index of a gather or scatter moves its access.
  ValueId indexed_offset(const Member& member, const Node& node) {
    const ValueId index = cast(input(member, 1), DType::i64);
    const ValueId place = checked(node, index, draft_.scalar(DType::i64, {none, node.indexed_extent}));
    return draft_.compute(OpCode::multiply, place, draft_.scalar(DType::i64, {none, node.indexed_stride}));
  }

  /// A bad index is checked as it was given.
  ValueId offset_from_either_end(const Member& member, const Node& node) {
    const ValueId index = input(member, 0);
    const ValueId size = input(member, 1);
    const ValueId from_end = draft_.compute(OpCode::add, index, size);
    const ValueId lands_inside =
        draft_.compute(OpCode::less, draft_.cast(from_end, DType::u64), draft_.cast(size, DType::u64));
    const ValueId place = checked(node, draft_.compute(OpCode::where, lands_inside, from_end, index), size);
    return draft_.compute(OpCode::multiply, place, input(member, 2));
  }

  /// A dot widens its own inputs.
  ValueId factor(const Member& member, int which, DType sums) {
    const ValueId value = input(member, which);
    const ir::Instruction& last = instruction(value);
    const bool widens = last.step == Step::compute && last.op == OpCode::cast && last.dtype == sums &&
                        size_of(instruction(last.inputs[0]).dtype) < size_of(sums);
    return widens ? last.inputs[0] : value;
  }

  ValueId fold(const Member& member, const Node& node) {
    ir::Instruction fold = {.step = node.kind() == ir::OpKind::scan ? Step::scan : Step::reduce,
                            .op = ir::info_of(node.code).combiner,
                            .dtype = target_.accumulator_dtype(node.code, node.dtype)};
    if (node.code == OpCode::contract) {
      fold.step = Step::dot;
      fold.precision = node.precision;
      fold.inputs = {factor(member, 0, fold.dtype), factor(member, 1, fold.dtype), no_value};
    } else {
      fold.inputs[0] = cast(input(member, 0), fold.dtype);
    }
    if (cluster_.kind == Cluster::Kind::chain) give_axes(fold, member);
    return cast(draft_.kernel.append(fold), node.dtype);
  }

  /// A chain's rows come before its columns, and those before its widths.
  void give_axes(ir::Instruction& fold, const Member& member) const {
    fold.folded = member.folded_axes();
    if (fold.step != Step::dot) return;
    const AxisMask own = cluster_.fixed_axes() & ~member.result.broadcast_axes();
    fold.columns = std::bit_floor(own);
    fold.rows = own & ~fold.columns;
    if ((member.inputs[0].broadcast_axes() & fold.columns) == 0) std::swap(fold.inputs[0], fold.inputs[1]);
  }

  ValueId emit(const Member& member, const Node& node) {
    switch (node.kind()) {
      case ir::OpKind::elementwise: {
        std::array<ValueId, 3> inputs = {no_value, no_value, no_value};
        for (int i = 0; i < node.inputs.size(); ++i) inputs[i] = input(member, i);
        if (node.code == OpCode::cast) return cast(inputs[0], node.dtype);
        // It may be what is left of an unrounded contraction.
        if (node.code == OpCode::multiply) {
          inputs = {cast(inputs[0], node.dtype), cast(inputs[1], node.dtype), no_value};
        }
        return draft_.kernel.append({.op = node.code, .dtype = node.dtype, .inputs = inputs});
      }
      case ir::OpKind::gather:
        return draft_.access(
            {.step = Step::load, .inputs = {indexed_offset(member, node), no_value, no_value}},
            {Reference::Kind::load, node.inputs[0].source, node.dtype, member.inputs[0], true});
      case ir::OpKind::scatter: return cast(input(member, 0), node.dtype);
      case ir::OpKind::offset: return offset_from_either_end(member, node);
      default: return fold(member, node);
    }
  }

  void store(const Member& member, const Node& node) {
    const bool is_scatter = node.kind() == ir::OpKind::scatter;
    const ValueId offset = is_scatter ? indexed_offset(member, node) : no_value;
    const OpCode op = is_scatter ? ir::info_of(node.code).combiner : OpCode::cast;
    draft_.access({.step = Step::store, .op = op, .inputs = {values_.at(&member), offset, no_value}},
                  {Reference::Kind::store, node.buffer, node.dtype, member.result, is_scatter,
                   node.is_temporary ? none : node.op});
  }

  /// Where a range holds, and another guard too if there is one.
  struct Guard {
    Range range;
    ValueId within;
    ValueId holds;
  };

  const Dataflow& flow_;
  const Cluster& cluster_;
  const ir::Target& target_;
  Draft draft_;
  std::unordered_map<const Member*, ValueId> values_;
  std::vector<ValueId> loads_;
  std::vector<Guard> guards_;
};

}  // namespace

Draft emit(const Dataflow& flow, const Cluster& cluster, const ir::Target& target) {
  return Emitter(flow, cluster, target).run();
}

}  // namespace frit::fusion
