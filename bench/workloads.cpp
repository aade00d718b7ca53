// Each function issues the ops of its namesake in workloads.py, in the same order. C++ does not say which
// operand is evaluated first, so where both hold ops, the left one gets a name.

#include "bench/workloads.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include <frit/client.h>
#include <frit/creation.h>
#include <frit/linalg.h>
#include <frit/views.h>

#include "bench/plain_ops.h"

namespace frit::bench {
namespace {

Tensors tiny_chain(const Tensor& start, const Tensor& y) {
  Tensor x = start;
  for (int step = 0; step < 50; ++step) x = tanh(x * y + 0.5) - y;
  return {x};
}

Tensors gelu(const Tensor& x, const Tensor& bias, const Tensor& skip) {
  const Tensor h = x + bias;
  const Tensor half = 0.5 * h;
  return {half * (1.0 + tanh(0.7978846 * (h + 0.044715 * h * h * h))) + skip};
}

Tensors adam(const Tensor& p, const Tensor& g, const Tensor& old_m, const Tensor& old_v) {
  Tensor m = 0.9 * old_m;
  m = m + 0.1 * g;
  Tensor v = 0.999 * abs(old_v);
  v = v + 0.001 * g * g;
  const Tensor step = 0.001 * m;
  return {p - step / (sqrt(v) + 1e-8), m, v};
}

Tensors masked_softmax(const Tensor& x, const Tensor& mask) { return {plain_softmax(x * 0.125 + mask)}; }

Tensors layer_norm(const Tensor& x, const Tensor& skip, const Tensor& gain, const Tensor& bias) {
  const Tensor h = x + skip;
  const Tensor d = h - row_sum(h) / h.size(-1);
  return {d / sqrt(row_sum(d * d) / h.size(-1) + 1e-5) * gain + bias};
}

Tensors column_dot(const Tensor& x, const Tensor& y) { return {sum(x * y, 0), sum(x, 0)}; }

Tensors stencil(const Tensor& u) {
  const auto shifted = [&](int down, int right) {
    return slice(slice(u, 0, 1 + down, u.size(0) - 1 + down), 1, 1 + right, u.size(1) - 1 + right);
  };
  const Tensor c = shifted(0, 0);
  const Tensor neighbours = shifted(-1, 0) + shifted(1, 0) + shifted(0, -1) + shifted(0, 1);
  return {c + 0.1 * (neighbours - 4.0 * c)};
}

Tensors n_body(const Tensor& x, const Tensor& y, const Tensor& z) {
  const auto differences = [](const Tensor& a) { return unsqueeze(a, 0) - unsqueeze(a, 1); };
  const Tensor dx = differences(x);
  const Tensor dy = differences(y);
  const Tensor dz = differences(z);
  Tensor r2 = dx * dx;
  r2 = r2 + dy * dy;
  r2 = r2 + dz * dz + 0.01;
  const Tensor w = 1.0 / (r2 * sqrt(r2));
  return {sum(dx * w, 1), sum(dy * w, 1), sum(dz * w, 1)};
}

Tensors linear_relu(const Tensor& x, const Tensor& w, const Tensor& bias) {
  return {plain_relu(matmul(x, w) + bias)};
}

Tensors attention(const Tensor& q, const Tensor& k, const Tensor& v) {
  return {matmul(plain_softmax(matmul(q, transpose(k)) / std::sqrt(q.size(-1))), v)};
}

Tensors lstm(const Tensor& xs, const Tensor& first_h, const Tensor& first_c, const Tensor& w) {
  Tensor h = first_h;
  Tensor c = first_c;
  const std::int64_t n = h.size(-1);
  for (std::int64_t t = 0; t < xs.size(0); ++t) {
    const Tensor z = select(xs, 0, t) + matmul(h, w) * 0.1;
    const auto gate = [&](int j) { return slice(z, 1, j * n, (j + 1) * n); };
    const Tensor kept = plain_sigmoid(gate(1)) * c;
    const Tensor input = plain_sigmoid(gate(0));
    c = kept + input * tanh(gate(2));
    const Tensor output = plain_sigmoid(gate(3));
    h = output * tanh(c);
  }
  return {h, c};
}

Tensors mlp_step(const Tensor& x, const Tensor& y, const Tensor& w1, const Tensor& w2) {
  const Tensor a = matmul(x, w1) * 0.05;
  const Tensor h = plain_relu(a);
  const Tensor d = (plain_softmax(matmul(h, w2) * 0.05) - y) / x.size(0);
  const Tensor active = a > 0;
  const Tensor da = where(active, matmul(d, transpose(w2)), 0.0);
  return {w1 - 0.01 * matmul(transpose(x), da), w2 - 0.01 * matmul(transpose(h), d)};
}

std::vector<Workload> make_workloads() {
  const std::vector<Dims> lstm_shapes = {{32, 8, 512}, {8, 128}, {8, 128}, {128, 512}};
  const std::vector<Dims> mlp_shapes = {{64, 784}, {64, 10}, {784, 256}, {256, 10}};
  return {
      {"tiny_chain", unpacked<tiny_chain>, times(2, {61}), times(2, {64}), times(2, {64})},
      {"gelu",
       unpacked<gelu>,
       {{37, 83}, {83}, {37, 83}},
       {{2048, 2048}, {2048}, {2048, 2048}},
       {{8192, 8192}, {8192}, {8192, 8192}}},
      {"adam", unpacked<adam>, times(4, {3001}), times(4, {4194304}), times(4, {67108864})},
      {"softmax",
       unpacked<masked_softmax>,
       {{37, 83}, {83}},
       {{4096, 1024}, {1024}},
       {{16384, 4096}, {4096}}},
      {"layer_norm",
       unpacked<layer_norm>,
       {{37, 83}, {37, 83}, {83}, {83}},
       {{4096, 1024}, {4096, 1024}, {1024}, {1024}},
       {{16384, 4096}, {16384, 4096}, {4096}, {4096}}},
      {"column_dot", unpacked<column_dot>, times(2, {83, 37}), times(2, {4096, 1024}),
       times(2, {16384, 4096})},
      {"stencil", unpacked<stencil>, {{47, 69}}, {{2050, 2050}}, {{8194, 8194}}},
      {"n_body", unpacked<n_body>, times(3, {67}), times(3, {2048}), times(3, {16384})},
      {"linear_relu",
       unpacked<linear_relu>,
       {{45, 67}, {67, 53}, {53}},
       {{1024, 1024}, {1024, 1024}, {1024}},
       {{4096, 4096}, {4096, 4096}, {4096}}},
      {"attention", unpacked<attention>, times(3, {3, 41, 19}), times(3, {24, 512, 64}),
       times(3, {96, 1024, 64})},
      {"lstm", unpacked<lstm>, {{7, 5, 92}, {5, 23}, {5, 23}, {23, 92}}, lstm_shapes, lstm_shapes},
      {"mlp_step", unpacked<mlp_step>, {{19, 77}, {19, 7}, {77, 35}, {35, 7}}, mlp_shapes, mlp_shapes},
  };
}

Tensor normal_input(const Dims& shape, Device device, unsigned seed) {
  std::vector<float> values(Layout::contiguous(shape).element_count());
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  std::ranges::generate(values, [&] { return normal(engine); });
  return from_host(values, shape, device);
}

}  // namespace

std::span<const Workload> all_workloads() {
  static const std::vector<Workload> workloads = make_workloads();
  return workloads;
}

const Workload& find_workload(std::string_view name) {
  std::string valid;
  for (const std::span<const Workload> list : {all_workloads(), related_workloads()}) {
    for (const Workload& workload : list) {
      if (workload.name == name) return workload;
      valid.append(valid.empty() ? "" : ", ").append(workload.name);
    }
  }
  throw InvalidArgument("there is no workload '" + std::string(name) + "'; use one of " + valid);
}

Tensors normal_inputs(const std::vector<Dims>& shapes, Device device) {
  Tensors inputs;
  for (const Dims& shape : shapes) inputs.push_back(normal_input(shape, device, inputs.size() + 1));
  GlobalFusionClient(device).sync();
  return inputs;
}

}  // namespace frit::bench
