#include "bench/streams.h"

#include <cmath>

#include <frit/frit.h>

namespace frit::bench {
namespace {

Tensor chain(Tensor x, const Tensor& weights) {
  constexpr int steps = 16;
  const double scale = 1 / std::sqrt(static_cast<double>(weights.size(0)));
  for (int step = 0; step < steps; ++step) x = tanh(matmul(x, weights) * scale);
  return x;
}

Tensors both_chains(const Tensors& inputs) {
  return {chain(inputs[0], inputs[2]), chain(inputs[1], inputs[2])};
}

}  // namespace

TwoChains::TwoChains(Device device, bool small) : client_(device), small_(small) {
  const std::int64_t rows = small ? 3 : 16;
  const std::int64_t width = small ? 37 : 1024;
  inputs_ = normal_inputs({{rows, width}, {rows, width}, {width, width}}, device);
}

Tensors TwoChains::run(Stream first, Stream second) const {
  Tensors outputs;
  for (const Stream stream : {first, second}) {
    const StreamGuard guard(stream);
    outputs.push_back(chain(inputs_[outputs.size()], inputs_[2]));
    client_.flush_queue();
  }
  client_.sync(first);
  client_.sync(second);
  return outputs;
}

Tensors TwoChains::exact() const { return exact_outputs({.run = both_chains}, inputs_, exact_mode(small_)); }

}  // namespace frit::bench
