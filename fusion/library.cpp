#include "fusion/library.h"

#include <algorithm>
#include <bit>

namespace frit::fusion {
namespace {

/// With no more rows or columns, a product is bound by memory, and a generated kernel keeps its fusion.
constexpr int max_flat_side = 16;
/// A shorter product takes little longer than the pass over its result that its epilogue would then be.
constexpr int min_depth = 256;
constexpr int max_batches = 65535;

/// Whether it lies in lines along one of those axes, which do not overlap.
bool is_matrix(const Space& space, const Affine& at, int first, int second) {
  const auto has_lines_along = [&](int line, int other) {
    return at.strides[line] == 1 && at.strides[other] >= space.extents[line];
  };
  return has_lines_along(first, second) || has_lines_along(second, first);
}

/// Follows one product through its epilogue.
class Call {
 public:
  Call(const Dataflow& flow, const std::vector<std::vector<NodeId>>& readers, std::span<Traits> traits,
       NodeId product)
      : flow_(flow), readers_(readers), traits_(traits), product_(flow.nodes[product]), last_(product) {}

  void mark() && {
    // Halves that were rounded would be rounded again.
    const NodeId sum = is_half(product_.dtype) ? none : next(OpCode::add);
    const bool has_bias = sum != none && is_bias(flow_.nodes[sum]);
    if (has_bias) take(sum);
    const DType narrow = product_.inputs[0].dtype;
    const NodeId rounding = next(OpCode::cast);
    const NodeId widening = has_bias ? flow_.nodes[sum].inputs[1].producer : none;
    // The bias has to be in the dtype of the result.
    if (rounding != none && is_half(narrow) && flow_.nodes[rounding].dtype == narrow &&
        narrow != product_.dtype && (!has_bias || widens(widening, narrow))) {
      take(rounding);
      if (has_bias) traits_[widening].library_reader = sum;
    }
    const NodeId floor = next(OpCode::maximum);
    if (floor != none && flow_.nodes[floor].inputs[1].kind == Input::Kind::scalar) take(floor);
    traits_[last_].ends_library_call = true;
  }

 private:
  /// The only reader so far, if it has that op, and takes each element where it lies as its first input.
  NodeId next(OpCode code) const {
    const Node& source = flow_.nodes[last_];
    if (source.must_store || readers_[last_].size() != 1) return none;
    const Node& reader = flow_.nodes[readers_[last_][0]];
    const Affine in_order = reader.space.row_major(reader.space.all());
    const bool follows = reader.code == code && !reader.in_place && reader.inputs[0].producer == last_ &&
                         reader.result_count() == source.result_count() && reader.inputs[0].at == in_order &&
                         reader.result == in_order;
    return follows ? readers_[last_][0] : none;
  }

  void take(NodeId reader) { traits_[std::exchange(last_, reader)].library_reader = reader; }

  bool is_bias(const Node& sum) const {
    const Input& bias = sum.inputs[1];
    return bias.kind == Input::Kind::memory && sum.space.rank() == 2 && bias.at.strides[0] == 0 &&
           bias.at.strides[1] == 1 &&
           sum.space.extents[1] == product_.space.extents[product_.space.rank() - 2];
  }

  bool widens(NodeId id, DType narrow) const {
    if (id == none) return false;
    const Node& node = flow_.nodes[id];
    return node.widens() && !node.must_store && readers_[id].size() == 1 &&
           node.inputs[0].kind == Input::Kind::memory && node.inputs[0].dtype == narrow &&
           node.inputs[0].at.strides.back() == 1;
  }

  const Dataflow& flow_;
  const std::vector<std::vector<NodeId>>& readers_;
  std::span<Traits> traits_;
  const Node& product_;
  NodeId last_;
};

}  // namespace

bool library_takes(const Node& product, const ir::Target& target) {
  const Space& space = product.space;
  // Halves that were widened would have to be stored in f32.
  const bool was_widened = product.precision == Precision::f16 || product.precision == Precision::bf16;
  if (target.min_library_work == 0 || !is_float(product.dtype) || was_widened ||
      !std::has_single_bit(space.inner) || space.rank() > 4 || space.count() < target.min_library_work) {
    return false;
  }
  const Affine& left = product.inputs[0].at;
  const Affine& right = product.inputs[1].at;
  const int rows = space.longest_axis(space.outer() & right.broadcast_axes() & ~left.broadcast_axes());
  const int columns = space.longest_axis(space.outer() & left.broadcast_axes() & ~right.broadcast_axes());
  const int depth = space.rank() - 1;
  return space.extents[depth] >= min_depth &&
         min(space.extents[rows], space.extents[columns]) > max_flat_side &&
         space.count(space.outer() & ~(1U << rows) & ~(1U << columns)) <= max_batches &&
         is_matrix(space, left, rows, depth) && is_matrix(space, right, columns, depth) &&
         is_matrix(space, product.result, rows, columns) && target.has_library();
}

void mark_library_calls(const Dataflow& flow, std::span<Traits> traits) {
  if (std::ranges::none_of(traits, &Traits::is_for_library)) return;
  const std::vector<std::vector<NodeId>> readers = flow.readers();
  for (NodeId id = 0; id < flow.node_count(); ++id) {
    if (traits[id].is_for_library) Call(flow, readers, traits, id).mark();
  }
}

}  // namespace frit::fusion
