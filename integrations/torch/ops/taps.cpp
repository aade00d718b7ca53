#include "taps.h"

#include <algorithm>
#include <numeric>

#include "support.h"

namespace torch_frit::ops {
namespace {

/// Fewer taps would leave most lanes empty.
constexpr std::int64_t min_run = 6;

/// Slices of a tensor, with an axis of taps beside that of the outputs.
struct Terms {
  /// `slices` has the two axes of `table` from `axis` on.
  Terms(Tensor slices, int axis, const Tensor& table) : values(std::move(slices)) {
    if (table.defined())
      weights = reshape(table, joined(table.shape(), Dims::filled(values.rank() - axis - 2, 1)));
  }

  /// A tap that only fills its row must not spread an infinity.
  Tensor weighted() const { return weights.defined() ? where(weights == 0, 0, values * weights) : values; }

  Tensor values;
  Tensor weights;
};

/// What each output reads, and the axis of its taps.
std::pair<Terms, int> read(const Taps& taps, const Tensor& x, int axis) {
  const std::int64_t count = taps.positions.size(0);
  if (!taps.are_consecutive || axis != x.rank() - 1 || count < min_run)
    return {{index_select(x, axis, taps.positions), axis, taps.weights}, axis};
  const Tensor runs = index_select(unfold(x, axis, count, 1), axis, select(taps.positions, 0, 0));
  return {{runs, axis, clone(transpose(taps.weights))}, axis + 1};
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
  const auto [terms, taps] = read(*this, x, axis);
  return positions.size(0) == 1 ? squeeze(terms.weighted(), taps) : sum(terms.weighted(), taps);
}

Tensor Taps::apply_transposed(const Tensor& gradient, int axis) const {
  const Tensor slices = unsqueeze(gradient, axis);
  const Terms terms(expand(slices, resized(slices.shape(), axis, positions.size(0))), axis, weights);
  return spread(flatten(terms.weighted(), axis, axis + 1), axis, positions, inputs);
}

std::pair<Tensor, Tensor> Taps::greatest(const Tensor& x, int axis) const {
  const auto [terms, taps] = read(*this, x, axis);
  const Tensor values = where(terms.weights == 0, -infinity, terms.values);
  // A tap that only fills its row would win among nothing but -inf.
  const Tensor winners = maximum(argmax(values, taps), along(argmax(weights, 0), axis, x.rank()));
  return {max(values, taps), winners + along(select(positions, 0, 0), axis, x.rank())};
}

int first_spatial_axis(const Dims& shape, int spatial_rank) {
  const int first = shape.size() - spatial_rank;
  require(first == 1 || first == 2, "it needs channels, and at most a batch");
  require(product_of(part_of(shape, first - 1, shape.size())) > 0, "the image is empty");
  return first;
}

}  // namespace torch_frit::ops
