// An op of your own among Frit's: it says what it reads and writes, and later gets their native buffers.

#include <algorithm>
#include <array>
#include <iostream>

#include <frit/frit.h>

namespace {

/// Replaces each element of a contiguous f32 vector with the median of itself and its two neighbours.
frit::Tensor median_filter(const frit::Tensor& signal) {
  const auto filter = [](const frit::OperationContext& context) {
    // On CUDA these are device pointers, for a kernel that is launched on `context.native_stream`.
    const float* input = context.reads[0].data<float>();
    auto* output = context.writes[0].data<float>();
    const std::int64_t last = context.reads[0].layout.sizes[0] - 1;
    for (std::int64_t i = 0; i <= last; ++i) {
      std::array window = {input[i == 0 ? i : i - 1], input[i], input[i == last ? i : i + 1]};
      std::ranges::sort(window);
      output[i] = window[1];
    }
  };
  const frit::CustomOperationIr op = {
      .name = "median_filter", .reads = {frit::contiguous(signal)}, .writes = {frit::empty_like(signal)}};
  return frit::GlobalFusionClient::of(signal).register_op(frit::Stream::current(), op, filter)[0];
}

}  // namespace

int main() {
  try {
    const frit::Tensor signal = frit::from_host(std::vector<float>{1, 2, 90, 4, 5, -70, 7}, {7});
    // Nothing runs until the read. Frit orders the custom op between the two that it generates code for.
    const frit::Tensor result = median_filter(signal * 10) + 1;
    for (const float value : result.to_vector<float>()) std::cout << value << ' ';
    if (!(std::cout << '\n').flush()) throw std::runtime_error("cannot write the output");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
