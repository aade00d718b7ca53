#include "ir/reference.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "ir/reference_ops.h"
#include "support/arithmetic.h"

namespace frit::ir {
namespace {

/// Visits the indices of a shape in row-major order.
template <class Visit>
void for_each_index(const Dims& shape, const Visit& visit) {
  Dims index = Dims::filled(shape.size(), 0);
  for (std::int64_t left = Layout{.sizes = shape}.element_count(); left > 0; --left) {
    visit(index);
    for (int axis = shape.size() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

/// Where an index lies in a view that is broadcast to the index's rank.
std::int64_t position(const Layout& layout, const Dims& index) {
  std::int64_t at = layout.offset;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.sizes[axis] != 1) at += layout.strides[axis] * index[axis + index.size() - layout.rank()];
  }
  return at;
}

/// Folds elements with one op.
class Accumulator {
 public:
  Accumulator(OpCode combiner, DType dtype)
      : combiner_(combiner),
        dtype_(dtype),
        bits_(identity_of(combiner, dtype)),
        wide_(combiner == OpCode::multiply ? 1 : 0) {}

  void take(Word element) {
    if (!is_wide()) {
      bits_ = apply_op(combiner_, dtype_, dtype_, {bits_, element, 0});
    } else if (combiner_ == OpCode::add) {
      wide_ += widen(element);
    } else {
      wide_ *= widen(element);
    }
  }

  void take_product(Word a, Word b, DType dtype) {
    if (is_wide()) {
      wide_ += static_cast<long double>(decode(a, dtype).as<double>()) * decode(b, dtype).as<double>();
    } else {
      take(apply_op(OpCode::multiply, dtype_, dtype_, {a, b, 0}));
    }
  }

  Word result() const { return is_wide() ? encode(static_cast<double>(wide_), dtype_) : bits_; }

 private:
  bool is_wide() const {
    return is_float(dtype_) && (combiner_ == OpCode::add || combiner_ == OpCode::multiply);
  }
  long double widen(Word element) const { return decode(element, dtype_).as<double>(); }

  OpCode combiner_;
  DType dtype_;
  Word bits_;
  long double wide_;
};

/// Computes all of an op's results before it writes any, since the destination may overlap the inputs.
class Interpreter {
 public:
  Interpreter(const Window& window, const OpRecord& op, std::span<HostStorage> slots)
      : window_(window), op_(op), slots_(slots), result_(window.layout_of(op.result)) {
    for (const OperandRecord& input : op.inputs()) layouts_.push_back(window.layout_of(input));
  }

  std::optional<std::int64_t> run() {
    switch (op_.info().kind) {
      case OpKind::elementwise: elementwise(); break;
      case OpKind::iota:
        for_each_index(result_.sizes, [&](const Dims&) { values_.push_back(values_.size()); });
        break;
      case OpKind::gather: gather(); break;
      case OpKind::scatter: scatter(); break;
      case OpKind::sort: sort(); break;
      case OpKind::segments: fold_segments(); break;
      case OpKind::offset: offset(); break;
      default: fold();
    }
    if (bad_index_) return bad_index_;
    std::size_t next = 0;
    for_each_index(result_.sizes, [&](const Dims& index) {
      std::memcpy(address(op_.result, position(result_, index)), &values_[next++], size_of(op_.result.dtype));
    });
    return std::nullopt;
  }

 private:
  std::byte* address(const OperandRecord& view, std::int64_t at) const {
    return &slots_[view.slot].at(at * size_of(view.dtype));
  }

  Word load(const OperandRecord& operand, std::int64_t at) const {
    if (operand.is_scalar()) return window_.scalars[operand.data];
    Word bits = 0;
    std::memcpy(&bits, address(operand, at), size_of(operand.dtype));
    return operand.dtype == DType::boolean && bits != 0 ? 1 : bits;
  }

  Word input(int which, const Dims& index) const {
    return load(op_.operands[which], position(layouts_[which], index));
  }

  Dims broadcast_shape() const {
    Dims shape;
    for (const Layout& layout : layouts_) {
      while (shape.size() < layout.rank()) shape.insert(0, 1);
      for (int axis = 0; axis < layout.rank(); ++axis) {
        if (layout.sizes[axis] != 1) shape[axis + shape.size() - layout.rank()] = layout.sizes[axis];
      }
    }
    return shape;
  }

  void elementwise() {
    for_each_index(result_.sizes, [&](const Dims& index) {
      std::array<Word, 3> inputs{};
      for (int i = 0; i < op_.info().arity; ++i) inputs[i] = input(i, index);
      values_.push_back(apply_op(op_.code, op_.inputs().back().dtype, op_.result.dtype, inputs));
    });
  }

  /// Reductions, contractions and scans.
  void fold() {
    const Dims shape = broadcast_shape();
    Dims kept = shape;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (has_bit(op_.axes, axis)) kept[axis] = 1;
    }
    const Layout totals_layout = Layout::contiguous(kept);
    std::vector totals(totals_layout.element_count(), Accumulator(op_.info().combiner, op_.result.dtype));
    const bool is_scan = op_.info().kind == OpKind::scan;
    for_each_index(shape, [&](const Dims& index) {
      Accumulator& total = totals[position(totals_layout, index)];
      if (op_.code == OpCode::contract) {
        total.take_product(input(0, index), input(1, index), op_.operands[0].dtype);
      } else {
        total.take(input(0, index));
      }
      if (is_scan) values_.push_back(total.result());
    });
    if (is_scan) return;
    for (const Accumulator& total : totals) values_.push_back(total.result());
  }

  int indexed_axis() const { return std::countr_zero(op_.axes); }

  void fold_segments() {
    const int axis = indexed_axis();
    const std::int64_t length = layouts_[0].sizes[axis];
    const auto start_of = [&](std::int64_t segment) -> std::int64_t {
      if (segment == 0 || segment == result_.sizes[axis]) return segment == 0 ? 0 : length;
      const auto cut = decode(input(1, {segment - 1}), op_.operands[1].dtype).as<std::int64_t>();
      return std::clamp<std::int64_t>(cut, 0, length);
    };
    for_each_index(result_.sizes, [&](Dims index) {
      Accumulator total(op_.info().combiner, op_.result.dtype);
      const std::int64_t end = start_of(index[axis] + 1);
      for (index[axis] = start_of(index[axis]); index[axis] < end; ++index[axis]) total.take(input(0, index));
      values_.push_back(total.result());
    });
  }

  void offset() {
    for_each_index(result_.sizes, [&](const Dims& index) {
      const auto chosen = static_cast<std::int64_t>(input(0, index));
      const auto size = static_cast<std::int64_t>(input(1, index));
      if ((chosen < -size || chosen >= size) && !bad_index_) bad_index_ = chosen;
      values_.push_back((input(0, index) + (chosen < 0 ? size : 0)) * input(2, index));
    });
  }

  /// `index` with its indexed axis replaced by what the second input holds there.
  Dims redirect(Dims index, const Dims& shape) {
    const auto chosen = decode(input(1, index), op_.operands[1].dtype).as<std::int64_t>();
    const bool is_valid = chosen >= 0 && chosen < shape[indexed_axis()];
    if (!is_valid && !bad_index_) bad_index_ = chosen;
    index[indexed_axis()] = is_valid ? chosen : 0;
    return index;
  }

  void gather() {
    for_each_index(result_.sizes, [&](const Dims& index) {
      values_.push_back(input(0, redirect(index, layouts_[0].sizes)));
    });
  }

  void scatter() {
    const DType dtype = op_.result.dtype;
    const OpCode combiner = op_.info().combiner;
    const DType working = op_.info().accumulates() ? compute_dtype(dtype) : dtype;
    const auto convert = [](Word value, DType from, DType to) {
      return from == to ? value : apply_op(OpCode::cast, from, to, {value, 0, 0});
    };
    for_each_index(result_.sizes, [&](const Dims& index) {
      values_.push_back(convert(load(op_.result, position(result_, index)), dtype, working));
    });
    const Layout values_layout = Layout::contiguous(result_.sizes);
    Dims shape = result_.sizes;
    shape[indexed_axis()] = broadcast_shape()[indexed_axis()];
    for_each_index(shape, [&](const Dims& index) {
      Word& target = values_[position(values_layout, redirect(index, result_.sizes))];
      const Word value = convert(input(0, index), dtype, working);
      target = combiner == OpCode::cast ? value : apply_op(combiner, working, working, {target, value, 0});
    });
    for (Word& value : values_) value = convert(value, working, dtype);
  }

  void sort() {
    const int axis = indexed_axis();
    const Layout values_layout = Layout::contiguous(result_.sizes);
    values_.resize(values_layout.element_count());
    Dims rows = result_.sizes;
    rows[axis] = 1;
    for_each_index(rows, [&](Dims index) {
      std::vector<Word> keys(layouts_[0].sizes[axis]);
      for (index[axis] = 0; index[axis] < std::ssize(keys); ++index[axis])
        keys[index[axis]] = input(0, index);
      std::vector<Word> order(keys.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](Word place) { return keys[place]; });
      for (index[axis] = 0; index[axis] < result_.sizes[axis]; ++index[axis])
        values_[position(values_layout, index)] = order[index[axis]];
    });
  }

  const Window& window_;
  const OpRecord& op_;
  std::span<HostStorage> slots_;
  Layout result_;
  std::vector<Layout> layouts_;
  std::vector<Word> values_;  ///< The result, in row-major order.
  std::optional<std::int64_t> bad_index_;
};

}  // namespace

std::optional<std::int64_t> interpret(const Window& window, const OpRecord& op,
                                      std::span<HostStorage> slots) {
  return Interpreter(window, op, slots).run();
}

}  // namespace frit::ir
