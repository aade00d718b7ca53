#include "tests/planner/sketch.h"

#include "ir/print.h"
#include "support/arithmetic.h"

namespace frit::test {
namespace {

constexpr auto units =
    std::to_array<ir::MatrixUnit>({{DType::f32, 4, 4}, {DType::f64, 4, 4}, {DType::i32, 4, 4}});

Dims broadcast_shape(const std::vector<Sketch::Operand>& inputs) {
  Dims shape;
  for (const Sketch::Operand& input : inputs) {
    const View* view = std::get_if<View>(&input);
    if (view == nullptr) continue;
    const Dims& sizes = view->layout.sizes;
    while (shape.size() < sizes.size()) shape.insert(0, 1);
    for (int axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] != 1) shape[axis + shape.size() - sizes.size()] = sizes[axis];
    }
  }
  return shape;
}

DType last_dtype(const std::vector<Sketch::Operand>& inputs, DType otherwise) {
  for (const Sketch::Operand& input : inputs) {
    const View* view = std::get_if<View>(&input);
    if (view != nullptr && view->dtype != DType::boolean) otherwise = view->dtype;
  }
  return otherwise;
}

}  // namespace

View View::transposed(int first, int second) const {
  View view = *this;
  std::swap(view.layout.sizes[first], view.layout.sizes[second]);
  std::swap(view.layout.strides[first], view.layout.strides[second]);
  return view;
}

View View::sliced(int axis, std::int64_t start, std::int64_t stop) const {
  View view = *this;
  view.layout.offset += start * layout.strides[axis];
  view.layout.sizes[axis] = stop - start;
  return view;
}

View View::unsqueezed(int axis) const {
  View view = *this;
  view.layout.sizes.insert(axis, 1);
  view.layout.strides.insert(axis, 0);
  return view;
}

std::string Planned::code(int launch) const { return '\n' + ir::to_string(kernel(launch)); }

Dims Planned::extents(int launch) const {
  Dims extents;
  for (int axis = 0; axis < kernel(launch).rank(); ++axis) {
    extents.push_back(registers[plan.arguments[plan.launches[launch].first_argument + axis].offset]);
  }
  return extents;
}

std::string Planned::forms() const {
  std::string forms;
  for (int launch = 0; launch < launch_count(); ++launch) {
    forms.append(launch > 0 ? " " : "").append(ir::name_of(kernel(launch).form));
  }
  return forms;
}

View Sketch::input(const Dims& shape, DType dtype) {
  const View view = empty(shape, dtype);
  window_.slots.back().fate = ir::Fate::lives;
  window_.slots.back().is_new = 0;
  return view;
}

View Sketch::empty(const Dims& shape, DType dtype) {
  const Layout layout = Layout::contiguous(shape);
  window_.slots.push_back({static_cast<std::uint32_t>(window_.integers.size()), ir::Fate::dies, 1});
  window_.integers.push_back(layout.element_count() * size_of(dtype));
  return {window_.slot_count() - 1, dtype, layout};
}

ir::OperandRecord Sketch::record_of(const Operand& operand, DType dtype) {
  if (const double* number = std::get_if<double>(&operand)) {
    window_.scalars.push_back(ir::encode(*number, dtype));
    return {.data = static_cast<std::uint32_t>(window_.scalars.size() - 1), .dtype = dtype};
  }
  const auto& [slot, own_dtype, layout] = std::get<View>(operand);
  std::vector<std::int64_t>& integers = window_.integers;
  const auto start = static_cast<std::uint32_t>(integers.size());
  integers.push_back(layout.offset);
  integers.insert(integers.end(), layout.sizes.begin(), layout.sizes.end());
  integers.insert(integers.end(), layout.strides.begin(), layout.strides.end());
  return {start, static_cast<std::uint16_t>(slot), own_dtype, static_cast<std::uint8_t>(layout.rank())};
}

View Sketch::record(OpCode code, const View& result, const std::vector<Operand>& inputs, std::uint32_t axes) {
  ir::OpRecord op = {.result = record_of(result, result.dtype), .code = code};
  op.axes = static_cast<std::uint8_t>(axes);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    op.operands[i] = record_of(inputs[i], last_dtype(inputs, result.dtype));
  }
  window_.ops.push_back(op);
  return result;
}

View Sketch::apply(OpCode code, const std::vector<Operand>& inputs, std::optional<DType> dtype) {
  if (ir::info_of(code).typing == ir::Typing::predicate) dtype = DType::boolean;
  return record(code, empty(broadcast_shape(inputs), dtype.value_or(last_dtype(inputs, DType::f32))), inputs);
}

View Sketch::iota(const Dims& shape) { return record(OpCode::iota, empty(shape, DType::i64), {}); }

View Sketch::fold(OpCode code, const View& x, int axis) {
  Dims shape = x.layout.sizes;
  if (ir::info_of(code).kind == ir::OpKind::reduce) shape[axis] = 1;
  return record(code, empty(shape, x.dtype), {x}, 1U << axis);
}

View Sketch::contract(const View& a, const View& b, std::uint32_t axes) {
  Dims shape = broadcast_shape({a, b});
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (has_bit(axes, axis)) shape.erase(axis);
  }
  return record(OpCode::contract, empty(shape, a.dtype), {a, b}, axes);
}

View Sketch::matmul(const View& a, const View& b) {
  const int rank = std::max(a.layout.rank(), b.layout.rank());
  return contract(a.unsqueezed(a.layout.rank()), b.unsqueezed(b.layout.rank() - 2), 1U << (rank - 1));
}

View Sketch::softmax(const View& x) {
  const int last = x.layout.rank() - 1;
  const View weights = apply(OpCode::exp, {apply(OpCode::subtract, {x, fold(OpCode::reduce_max, x, last)})});
  return apply(OpCode::divide, {weights, fold(OpCode::reduce_sum, weights, last)});
}

void Sketch::assign(const View& destination, const Operand& source) {
  record(OpCode::cast, destination, {source});
}

ir::Window Sketch::window(const std::vector<View>& kept) const {
  ir::Window window = window_;
  for (const View& view : kept) window.slots[view.slot] = {window.slots[view.slot].bytes, ir::Fate::lives};
  return window;
}

Planned Sketch::plan(const std::vector<View>& kept, const ir::Target& target) const {
  Planned planned = {fusion::make_plan(window(kept), target, true)};
  REQUIRE(planned.plan.sizes.evaluate(window_.integers, planned.registers));
  return planned;
}

ir::Target Sketch::cpu_like() {
  return {.matrix_units = units, .row_classes = {8, 16}, .max_band_shared_bytes = 256 << 10};
}

ir::Target Sketch::gpu_like() {
  return {.matrix_units = units,
          .has_tensor_cores = true,
          .product_tiles = {{128, 128}, {64, 64}, {16, 64}, {16, 16}},
          .parallel_tiles = 132,
          .turned_tile = 32,
          .parallel_rows = 512,
          .width_classes = {64, 128, 256},
          .max_flat_rows = 8,
          .folds_both_ways = false,
          .max_launch_arguments = 2048,
          .min_library_work = 1 << 25};
}

}  // namespace frit::test
