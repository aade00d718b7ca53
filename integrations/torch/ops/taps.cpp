#include "taps.h"

#include <algorithm>
#include <numeric>

#include "support.h"

namespace torch_frit::ops {
namespace {

/// Fewer taps would leave most lanes empty.
constexpr std::int64_t min_run = 6;

/// `slices` has the two axes of `weights` from `axis` on.
Tensor weighted(const Tensor& slices, int axis, const Tensor& weights) {
  if (!weights.defined()) return slices;
  const Tensor factors = reshape(weights, joined(weights.shape(), Dims::filled(slices.rank() - axis - 2, 1)));
  return where(factors == 0, 0,
               slices * factors);  // A tap that only fills its row must not spread an infinity.
}

}  // namespace

Taps Taps::adaptive(std::int64_t inputs, std::int64_t outputs, DType dtype, Device device) {
  require(inputs > 0 && outputs >= 0, "a spatial dimension is empty");
  const std::int64_t divisor = std::max<std::int64_t>(outputs, 1);
  const Tensor scaled = arange(outputs, DType::i64, device) * inputs;
  const Tensor start = trunc_divide(scaled, divisor);
  const Tensor end = trunc_divide(scaled + (inputs + divisor - 1), divisor);
  const std::int64_t longest =
      std::min((inputs + (2 * divisor) - std::gcd(inputs, divisor) - 1) / divisor, inputs);
  const Tensor positions =
      minimum(start, inputs - longest) + along(arange(longest, DType::i64, device), 0, 2);
  return {inputs, positions, where((positions >= start) & (positions < end), 1 / cast(end - start, dtype), 0),
          true};
}

Tensor Taps::apply(const Tensor& x, int axis) const {
  if (are_consecutive && axis == x.rank() - 1 && positions.size(0) >= min_run) {
    const Tensor runs = index_select(unfold(x, axis, positions.size(0), 1), axis, select(positions, 0, 0));
    return sum(weighted(runs, axis, clone(transpose(weights))), -1);
  }
  const Tensor terms = weighted(index_select(x, axis, positions), axis, weights);
  return positions.size(0) == 1 ? squeeze(terms, axis) : sum(terms, axis);
}

Tensor Taps::apply_transposed(const Tensor& gradient, int axis) const {
  const Tensor slices = unsqueeze(gradient, axis);
  const Tensor terms =
      weighted(expand(slices, resized(slices.shape(), axis, positions.size(0))), axis, weights);
  return spread(flatten(terms, axis, axis + 1), axis, positions, inputs);
}

int first_spatial_axis(const Dims& shape, int spatial_rank) {
  const int first = shape.size() - spatial_rank;
  require(first == 1 || first == 2, "it needs channels, and at most a batch");
  require(product_of(part_of(shape, first - 1, shape.size())) > 0, "the image is empty");
  return first;
}

}  // namespace torch_frit::ops
