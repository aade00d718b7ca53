#include "taps.h"

#include <algorithm>

#include "support.h"

namespace torch_frit::ops {

Taps::Taps(std::int64_t inputs, std::int64_t outputs, const std::function<Row(std::int64_t)>& row_of)
    : inputs_(inputs), shape_{1, outputs} {
  require(inputs > 0 && outputs >= 0, "a spatial dimension is empty");
  std::vector<Row> rows;
  for (std::int64_t output = 0; output < outputs; ++output) {
    shape_[0] = std::max<std::int64_t>(shape_[0], std::ssize(rows.emplace_back(row_of(output))));
  }
  for (std::int64_t tap = 0; tap < shape_[0]; ++tap) {
    for (const Row& row : rows) {
      const Tap entry = tap < std::ssize(row) ? row[tap] : Tap{row.back().position, 0};
      positions_.push_back(entry.position);
      weights_.push_back(entry.weight);
    }
  }
}

Taps Taps::adaptive(std::int64_t inputs, std::int64_t outputs) {
  return {inputs, outputs, [&](std::int64_t output) {
            const std::int64_t start = output * inputs / outputs;
            const std::int64_t end = (((output + 1) * inputs) + outputs - 1) / outputs;
            Row row;
            for (std::int64_t position = start; position < end; ++position) {
              row.push_back({position, 1 / static_cast<double>(end - start)});
            }
            return row;
          }};
}

Tensor Taps::positions(Device device) const { return from_host(positions_, shape_, device); }

Tensor Taps::weighted(const Tensor& slices, int axis) const {
  if (std::ranges::all_of(weights_, [](double weight) { return weight == 1; })) return slices;
  const Dims shape = joined(shape_, Dims::filled(slices.rank() - axis - 2, 1));
  const Tensor weights =
      slices.dtype() == DType::f64
          ? from_host(weights_, shape, slices.device())
          : from_host(std::vector<float>(weights_.begin(), weights_.end()), shape, slices.device());
  return where(weights == 0, 0,
               slices * weights);  // A tap that only fills its row must not spread an infinity.
}

Tensor Taps::apply(const Tensor& x, int axis) const {
  const Tensor terms = weighted(index_select(x, axis, positions(x.device())), axis);
  return shape_[0] == 1 ? squeeze(terms, axis) : sum(terms, axis);
}

Tensor Taps::apply_transposed(const Tensor& gradient, int axis) const {
  const Tensor slices = unsqueeze(gradient, axis);
  const Tensor terms = weighted(expand(slices, resized(slices.shape(), axis, shape_[0])), axis);
  return spread(flatten(terms, axis, axis + 1), axis, positions(gradient.device()), inputs_);
}

int first_spatial_axis(const Dims& shape, int spatial_rank) {
  const int first = shape.size() - spatial_rank;
  require(first == 1 || first == 2, "it needs channels, and at most a batch");
  require(product_of(part_of(shape, first - 1, shape.size())) > 0, "the image is empty");
  return first;
}

}  // namespace torch_frit::ops
