// As in workloads.cpp, each function issues the ops of its namesake in workloads.py.

#include <frit/indexing.h>
#include <frit/linalg.h>
#include <frit/views.h>

#include "bench/plain_ops.h"

namespace frit::bench {
namespace {

Tensors normalize(const Tensor& x, const Axes& axes) {
  const Tensor total = sum(x, axes, /*keep_dims=*/true);
  const std::int64_t count = x.element_count() / total.element_count();
  const Tensor d = x - total / count;
  return {d / sqrt(sum(d * d, axes, /*keep_dims=*/true) / count + 1e-5)};
}

Tensors column_norm(const Tensor& x) { return normalize(x, 0); }
Tensors channel_norm(const Tensor& x) { return normalize(x, 1); }
Tensors batch_norm(const Tensor& x) { return normalize(x, {0, 2, 3}); }

Tensors rms_norm(const Tensor& x, const Tensor& gain) {
  return {x / sqrt(row_sum(x * x) / x.size(-1) + 1e-6) * gain};
}

Tensors row_softmax(const Tensor& x) { return {plain_softmax(x)}; }

Tensors rotary(const Tensor& x, const Tensor& cosines, const Tensor& sines) {
  const std::int64_t half = x.size(-1) / 2;
  const Tensor kept = x * cosines;
  return {kept + concatenate({-slice(x, -1, half), slice(x, -1, 0, half)}, -1) * sines};
}

Tensors cross_entropy(const Tensor& logits, const Tensor& weights) {
  const Tensor shifted = logits - max(logits, -1, /*keep_dims=*/true);
  const Tensor logs = shifted - log(row_sum(exp(shifted)));
  return {sum(abs(weights) * logs) / -logits.size(0)};
}

Tensors squared_error(const Tensor& x, const Tensor& y) {
  const Tensor d = x - y;
  return {sum(d * d) / x.element_count()};
}

Tensors add_transposed(const Tensor& x, const Tensor& y) { return {x + transpose(y)}; }
Tensors matvec(const Tensor& w, const Tensor& x) { return {matmul(w, x)}; }
Tensors vecmat(const Tensor& x, const Tensor& w) { return {matmul(x, w)}; }
Tensors few_rows(const Tensor& x, const Tensor& w) { return {matmul(x, transpose(w))}; }

Tensors many_small(const Tensors& inputs) {
  Tensors outputs;
  for (std::size_t i = 0; i < inputs.size(); i += 3) {
    const Tensor momentum = 0.9 * inputs[i + 2] + inputs[i + 1];
    outputs.push_back(inputs[i] - 0.01 * momentum);
    outputs.push_back(momentum);
  }
  return outputs;
}

std::vector<Dims> parameter_shapes(int count) {
  std::vector<Dims> shapes;
  for (std::int64_t i = 0; i < count; ++i) shapes.insert(shapes.end(), 3, {17 + (i * 131 % 997)});
  return shapes;
}

/// With the same full size on every device.
Workload related(std::string_view name, Tensors (*run)(const Tensors&), std::vector<Dims> small,
                 const std::vector<Dims>& full) {
  return {name, run, std::move(small), full, full};
}

}  // namespace

std::span<const Workload> related_workloads() {
  static const std::vector<Workload> workloads = {
      related("column_norm", unpacked<column_norm>, {{83, 37}}, {{3001, 1203}}),
      related("channel_norm", unpacked<channel_norm>, {{3, 11, 7, 9}}, {{15, 97, 53, 47}}),
      related("batch_norm", unpacked<batch_norm>, {{3, 11, 7, 9}}, {{15, 97, 53, 47}}),
      related("rms_norm", unpacked<rms_norm>, {{37, 83}, {83}}, {{4099, 771}, {771}}),
      related("short_softmax", unpacked<row_softmax>, {{301, 7}}, {{300007, 11}}),
      related("long_softmax", unpacked<row_softmax>, {{3, 1009}}, {{3, 1000003}}),
      related("rotary", unpacked<rotary>, {{3, 41, 18}, {41, 18}, {41, 18}},
              {{7, 13, 509, 80}, {509, 80}, {509, 80}}),
      related("cross_entropy", unpacked<cross_entropy>, times(2, {37, 83}), times(2, {509, 8191})),
      related("squared_error", unpacked<squared_error>, times(2, {37, 83}), times(2, {2039, 2053})),
      related("add_transposed", unpacked<add_transposed>, {{37, 83}, {83, 37}}, {{2039, 2053}, {2053, 2039}}),
      related("matvec", unpacked<matvec>, {{37, 83}, {83}}, {{3001, 2053}, {2053}}),
      related("vecmat", unpacked<vecmat>, {{37}, {37, 83}}, {{3001}, {3001, 2053}}),
      related("few_rows", unpacked<few_rows>, {{5, 83}, {37, 83}}, {{5, 1021}, {3001, 1021}}),
      related("many_small", many_small, parameter_shapes(4), parameter_shapes(100)),
  };
  return workloads;
}

}  // namespace frit::bench
