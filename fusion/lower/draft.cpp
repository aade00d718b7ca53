#include "fusion/lower/draft.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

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
    std::vector<const Member*> members;
    for (const auto& member : cluster_.members) members.push_back(member.get());
    std::ranges::stable_sort(members, {}, &Member::node);
    for (const Member* member : members) {
      const Node& node = flow_.nodes[member->node];
      values_[member] = emit(*member, node);
      if (draft_.ops.empty() || draft_.ops.back() != node.op) draft_.ops.push_back(node.op);
    }
    for (const Member* member : members) {
      if (member->is_stored) store(*member, flow_.nodes[member->node]);
    }
    return std::move(draft_);
  }

 private:
  ValueId compute(OpCode op, DType dtype, std::array<ValueId, 3> inputs) {
    if (op == OpCode::cast && draft_.kernel.code[inputs[0]].dtype == dtype) return inputs[0];
    return draft_.kernel.append({.op = op, .dtype = dtype, .inputs = inputs});
  }

  ValueId cast(ValueId value, DType dtype) {
    return compute(OpCode::cast, dtype, {value, no_value, no_value});
  }

  ValueId input(const Member& member, int which) {
    if (member.sources[which] != nullptr) return values_.at(member.sources[which]);
    const Input& input = flow_.nodes[member.node].inputs[which];
    const Affine& at = member.inputs[which];
    if (input.kind == Input::Kind::scalar) return draft_.scalar(input.dtype, {input.source});
    if (input.kind == Input::Kind::constant) return draft_.scalar(input.dtype, {none, at.offset});
    if (input.kind == Input::Kind::position) {
      return draft_.access({.step = Step::position}, {Reference::Kind::position, none, DType::i64, at});
    }
    for (const ValueId load : loads_) {
      const Reference& known = draft_.references[draft_.kernel.code[load].slot];
      if (known.buffer == input.source && known.dtype == input.dtype && known.at == at) return load;
    }
    return loads_.emplace_back(
        draft_.access({.step = Step::load}, {Reference::Kind::load, input.source, input.dtype, at}));
  }

  /// How many elements the checked index of a gather or scatter moves its access.
  ValueId indexed_offset(const Member& member, const Node& node) {
    const ValueId index = cast(input(member, 1), DType::i64);
    const ValueId extent = draft_.scalar(DType::i64, {none, node.indexed_extent});
    const ValueId checked = draft_.access({.step = Step::check, .inputs = {index, extent, no_value}},
                                          {.kind = Reference::Kind::check,
                                           .dtype = DType::i64,
                                           .at = {0, Sizes(draft_.space.rank(), 0)},
                                           .op = node.op});
    return compute(OpCode::multiply, DType::i64,
                   {checked, draft_.scalar(DType::i64, {none, node.indexed_stride}), no_value});
  }

  ValueId fold(const Member& member, const Node& node) {
    const DType wide = target_.accumulator_dtype(node.code, node.dtype);
    ValueId term = cast(input(member, 0), wide);
    if (node.code == OpCode::contract) {
      term = compute(OpCode::multiply, wide, {term, cast(input(member, 1), wide), no_value});
      draft_.kernel.code[term].contractible = true;
    }
    const Step step = node.reduces() ? Step::reduce : Step::scan;
    return cast(draft_.kernel.append(
                    {step, ir::info_of(node.code).combiner, wide, false, -1, {term, no_value, no_value}}),
                node.dtype);
  }

  ValueId emit(const Member& member, const Node& node) {
    switch (node.kind()) {
      case ir::OpKind::elementwise: {
        std::array<ValueId, 3> inputs = {no_value, no_value, no_value};
        for (int i = 0; i < node.inputs.size(); ++i) inputs[i] = input(member, i);
        // It may be what is left of an unrounded contraction.
        if (node.code == OpCode::multiply)
          inputs = {cast(inputs[0], node.dtype), cast(inputs[1], node.dtype), no_value};
        return compute(node.code, node.dtype, inputs);
      }
      case ir::OpKind::gather:
        return draft_.access(
            {.step = Step::load, .inputs = {indexed_offset(member, node), no_value, no_value}},
            {Reference::Kind::load, node.inputs[0].source, node.dtype, member.inputs[0], true});
      case ir::OpKind::scatter: return cast(input(member, 0), node.dtype);
      default: return fold(member, node);
    }
  }

  void store(const Member& member, const Node& node) {
    const bool is_scatter = node.kind() == ir::OpKind::scatter;
    const ValueId offset = is_scatter ? indexed_offset(member, node) : no_value;
    const OpCode op = node.code == OpCode::scatter_add ? OpCode::add : OpCode::cast;
    draft_.access({.step = Step::store, .op = op, .inputs = {values_.at(&member), offset, no_value}},
                  {Reference::Kind::store, node.buffer, node.dtype, member.result, is_scatter,
                   node.is_temporary ? none : node.op});
  }

  const Dataflow& flow_;
  const Cluster& cluster_;
  const ir::Target& target_;
  Draft draft_;
  std::unordered_map<const Member*, ValueId> values_;
  std::vector<ValueId> loads_;
};

}  // namespace

std::vector<Affine*> Draft::affines() {
  std::vector<Affine*> all;
  all.reserve(references.size());
  for (Reference& reference : references) all.push_back(&reference.at);
  return all;
}

ValueId Draft::access(ir::Instruction instruction, const Reference& reference) {
  instruction.dtype = reference.dtype;
  instruction.slot = static_cast<std::int16_t>(references.size());
  references.push_back(reference);
  return kernel.append(instruction);
}

ValueId Draft::scalar(DType dtype, ScalarSource source) {
  scalars.push_back(source);
  return kernel.append(
      {.step = Step::scalar, .dtype = dtype, .slot = static_cast<std::int16_t>(scalars.size() - 1)});
}

void Draft::seal() {
  kernel.inner_rank = std::popcount(space.inner);
  kernel.outer_rank = space.rank() - kernel.inner_rank;
  kernel.scalar_count = static_cast<int>(scalars.size());
  kernel.accesses.assign(references.size(), {});
  for (std::size_t slot = 0; slot < references.size(); ++slot) {
    for (int axis = 0; axis < space.rank(); ++axis) {
      const Size stride = references[slot].at.strides[axis];
      if (stride != 0) kernel.accesses[slot].strides[axis] = stride == 1 ? ir::Stride::unit : ir::Stride::any;
    }
  }
}

Draft emit_draft(const Dataflow& flow, const Cluster& cluster, const ir::Target& target) {
  return Emitter(flow, cluster, target).run();
}

}  // namespace frit::fusion
