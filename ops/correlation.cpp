#include "ops/correlation.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <frit/creation.h>
#include <frit/views.h>

#include "ops/primitives.h"
#include "support/arithmetic.h"
#include "support/inline_vector.h"

// A convolution is one nest of loops over batch, group, output channel, input channel, window and tap, which
// steps through three tensors: the padded image, the weight and the output. Each tensor stands still in some
// of the loops. To compute any one of the three is to multiply the other two and sum over those loops: a
// `contract` over strided views, with no copy of the windows.
//
// The image is the exception, because windows overlap there. Positions that are equal modulo the stride (a
// phase) are reached by the same taps, so each phase is itself a convolution of stride 1, with those taps in
// reverse. That way no product is spent on the zeros between strides. With a long stride, neighbouring phases
// read the same windows through neighbouring taps, and are one more loop.

namespace frit::ops {
namespace {

/// Below it, there are few phases, and a loop over them would be too short to repay its axis.
constexpr std::int64_t min_stride_to_share = 4;

enum Role : std::uint8_t { image_role, weight_role, output_role };

/// A number for each role.
using PerRole = std::array<std::int64_t, 3>;

struct Loop {
  std::int64_t size = 0;
  PerRole strides{};
};

using Loops = InlineVector<Loop, 13>;

class LoopNest {
 public:
  /// The weight is `[groups, outputs, inputs, kernel..]`. Window o and tap k meet at position
  /// `o * stride + k * dilation` of the image.
  LoopNest(const Tensor& image, const Tensor& weight, const Tensor& output, const Dims& stride,
           const Dims& dilation, const Loops& phases = {})
      : tensors_{&image, &weight, &output} {
    const Dims& in = image.layout().strides;
    const Dims& by = weight.layout().strides;
    const Dims& out = output.layout().strides;
    const std::int64_t outputs = weight.shape()[1];
    const std::int64_t inputs = weight.shape()[2];
    add({output.shape()[0], {in[0], 0, out[0]}});
    add({weight.shape()[0], {inputs * in[1], by[0], outputs * out[1]}});
    add({outputs, {0, by[1], out[1]}});
    add({inputs, {in[1], by[2], 0}});
    for (int axis = leading_axes; axis < image.rank(); ++axis) {
      add({weight.shape()[axis + 1], {in[axis] * dilation[axis - leading_axes], by[axis + 1], 0}});
    }
    for (int axis = leading_axes; axis < image.rank(); ++axis) {
      add({output.shape()[axis], {in[axis] * stride[axis - leading_axes], 0, out[axis]}});
    }
    for (const Loop& loop : phases) add(loop);
  }

  /// Writes the weight or the output from the other two.
  void compute(Role result) const {
    if (std::ranges::any_of(loops_, [](const Loop& loop) { return loop.size == 0; })) {
      assign(*tensors_[result], 0);
    } else {
      compute(result, loops_, {}, false);
    }
  }

 private:
  void add(const Loop& loop) {
    if (loop.size != 1) loops_.push_back(loop);
  }

  void compute(Role result, Loops loops, PerRole offsets, bool accumulates) const {
    // A three-dimensional convolution can have more loops than a tensor has axes. The shortest runs here.
    if (loops.size() > max_rank) {
      const Loop* shortest = std::ranges::min_element(loops, {}, &Loop::size);
      const Loop outer = *shortest;
      loops.erase(static_cast<int>(shortest - loops.begin()));
      for (std::int64_t step = 0; step < outer.size; ++step) {
        compute(result, loops, offsets, accumulates || (step > 0 && outer.strides[result] == 0));
        for (std::size_t role = 0; role < offsets.size(); ++role) offsets[role] += outer.strides[role];
      }
      return;
    }
    const auto view = [&](Role role) {
      Layout layout;
      for (const Loop& loop : loops) {
        if (role == result && loop.strides[role] == 0) continue;
        layout.sizes.push_back(loop.size);
        layout.strides.push_back(loop.strides[role]);
      }
      return as_strided(*tensors_[role], layout.sizes, layout.strides, offsets[role]);
    };
    const Tensor first = view(result == output_role ? weight_role : output_role);
    const Tensor second = view(image_role);
    const Tensor destination = view(result);
    OperationIr product{.code = OpCode::contract,
                        .inputs = {first, second},
                        .dtype = destination.dtype(),
                        .precision = current_precision()};
    for (int axis = 0; axis < loops.size(); ++axis) {
      if (loops[axis].strides[result] == 0) product.axes |= 1U << axis;
    }
    if (accumulates) {
      destination += submit(first, product);
    } else {
      product.destination = &destination;
      submit(first, product);
    }
  }

  std::array<const Tensor*, 3> tensors_;
  Loops loops_;
};

Tensor in_groups(const Tensor& weight, std::int64_t groups) {
  Dims shape = weight.shape();
  shape[0] /= groups;
  shape.insert(0, groups);
  return reshape(weight, shape);
}

/// The positions along one axis of the image that are equal modulo the stride.
struct Phase {
  Phase(const SlidingWindow& window, int axis, std::int64_t first, std::int64_t length)
      : last_tap(window.kernel[axis] - 1), positions(ceil_divide(length - first, window.stride[axis])) {
    const auto start = [&] { return first + window.padding[axis] - (last_tap * window.dilation[axis]); };
    if (const std::int64_t stride = window.stride[axis]; window.dilation[axis] == 1)
      last_tap -= (stride - (start() % stride)) % stride;
    while (last_tap >= 0 && start() % window.stride[axis] != 0) --last_tap;
    first_window = start() / window.stride[axis];
  }

  /// Whether it differs from a phase that far before it only in its taps being as much further on.
  bool follows(const Phase& other, std::int64_t distance, std::int64_t tap_step) const {
    return last_tap == other.last_tap + distance && last_tap / tap_step == other.last_tap / tap_step &&
           first_window == other.first_window && positions == other.positions;
  }

  std::int64_t last_tap;  ///< Of those that reach it. Negative if none does.
  std::int64_t positions;
  std::int64_t first_window;  ///< The one that reaches its first position through that tap.
};

/// Writes every phase of `image`, from one spatial axis on. `source` has `margin` zeros before each such
/// axis.
void spread_phases(const Tensor& source, const Tensor& weight, const Tensor& image,
                   const SlidingWindow& window, const Dims& margin, const Loops& shared = {}) {
  const int axis = shared.size();
  if (axis == window.rank()) {
    Dims dilation = window.dilation;
    for (int i = 0; i < axis; ++i) dilation[i] /= std::gcd(window.stride[i], window.dilation[i]);
    LoopNest(source, weight, image, Dims::filled(axis, 1), dilation, shared).compute(output_role);
    return;
  }
  const int image_axis = leading_axes + axis;
  const std::int64_t length = image.shape()[image_axis];
  const std::int64_t stride = window.stride[axis];
  const std::int64_t tap_step = stride / std::gcd(stride, window.dilation[axis]);
  const std::int64_t phases = std::min(stride, length);
  // Every phase then has a tap.
  const bool shares = stride >= min_stride_to_share &&
                      std::ranges::count(window.dilation, 1) == window.rank() &&
                      std::ranges::equal(window.kernel, window.stride, std::greater_equal());
  for (std::int64_t first = 0, count = 0; first < phases; first += count) {
    const Phase phase(window, axis, first, length);
    const Tensor positions = slice(image, image_axis, first, to_end, stride);
    count = 1;
    if (phase.last_tap < 0) {
      assign(positions, 0);
      continue;
    }
    while (shares && first + count < phases &&
           Phase(window, axis, first + count, length).follows(phase, count, tap_step)) {
      ++count;
    }
    Loops loops = shared;
    loops.push_back(
        {count, {0, weight.layout().strides[image_axis + 1], image.layout().strides[image_axis]}});
    spread_phases(slice(source, image_axis, margin[axis] + phase.first_window),
                  slice(weight, image_axis + 1, phase.last_tap, to_end, -tap_step), positions, window, margin,
                  loops);
  }
}

}  // namespace

Tensor Correlation::empty_result(Dims shape, DType dtype, Device device) const {
  if (!channels_last) return empty(shape, dtype, device);
  Dims order = shape;
  std::iota(order.begin(), order.end(), 0);
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return permute(empty(shape, dtype, device), order);
}

Tensor Correlation::output(const Tensor& image, const Tensor& weight, const Dims& shape) const {
  Tensor result = empty_result(shape, ir::compute_dtype(image.dtype()), image.device());
  LoopNest(window.padded(image, shape, 0), in_groups(weight, groups), result, window.stride, window.dilation)
      .compute(output_role);
  return result;
}

Tensor Correlation::weight(const Tensor& image, const Tensor& output, const Dims& shape) const {
  Tensor result = empty_result(shape, ir::compute_dtype(image.dtype()), image.device());
  LoopNest(window.padded(image, output.shape(), 0), in_groups(result, groups), output, window.stride,
           window.dilation)
      .compute(weight_role);
  return result;
}

Tensor Correlation::image(const Tensor& output, const Tensor& weight, const Dims& shape) const {
  Dims before;
  Dims after;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t first = (window.padding[axis] - (window.extent(axis) - 1)) / window.stride[axis];
    const std::int64_t last = (window.padding[axis] + shape[leading_axes + axis] - 1) / window.stride[axis];
    before.push_back(std::max<std::int64_t>(-first, 0));
    after.push_back(std::max<std::int64_t>(last + 1 - output.shape()[leading_axes + axis], 0));
  }
  Tensor result = empty_result(shape, ir::compute_dtype(output.dtype()), output.device());
  spread_phases(with_margins(output, before, after, 0), transpose(in_groups(weight, groups), 1, 2), result,
                window, before);
  return result;
}

}  // namespace frit::ops
