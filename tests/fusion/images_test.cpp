// Convolutions with enough channels to be interleaved, and all that may meet their results.

#include <random>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Registers so many ops that a bound ends the window.
void cut_short() {
  Tensor x = sample({1});
  for (int op = 0; op < 2200; ++op) x = -x;
}

Tensor convolved(const Tensor& x) {
  return relu(convolution(x, sample({19, x.size(1), 3, 3}, x.dtype(), 1), {}, {.padding = {1}}));
}

/// Each layer takes any earlier image. Values stay of the order of 1.
class Network {
 public:
  explicit Network(unsigned seed) : random_(seed) {
    const Tensor x = fresh({pick(1, 2), pick(15, 20), pick(4, 6), pick(4, 7)});
    images_ = {pick(0, 3) == 0 ? channels_last(x) : x};
  }

  Tensors run() && {
    for (int layer = 0; layer < 7; ++layer) {
      const Tensor x = layer < 2 || pick(0, 2) > 0 ? images_.back() : images_[pick(0, layer - 1)];
      images_.push_back(layer == 0 || pick(0, 2) == 0 ? convolve(x) : other_layer(x));
      if (pick(0, 4) == 0) results_.push_back(images_.back());
      if (pick(0, 7) == 0) cut_short();
    }
    results_.push_back(images_.back());
    return std::move(results_);
  }

 private:
  std::int64_t pick(std::int64_t least, std::int64_t most) {
    return least + (random_() % (most - least + 1));
  }
  Tensor fresh(const Dims& shape) { return sample(shape, DType::f32, static_cast<int>(pick(0, 999))); }

  Tensor convolve(const Tensor& x) {
    const std::int64_t channels = x.size(1);
    const std::int64_t groups = pick(0, 2) == 0 ? channels : 1 + (channels % 2 == 0 ? pick(0, 1) : 0);
    const std::int64_t outputs =
        groups == channels ? channels : groups * (pick(0, 4) == 0 ? 3 : pick(16, 18));
    const Dims kernel = {pick(1, 3), pick(1, 3)};
    const ConvolutionOptions options = {.stride = {pick(1, 2), pick(1, 2)},
                                        .padding = {kernel[0] - 1, kernel[1] / 2 * 2},
                                        .dilation = {1, pick(1, 2)},
                                        .groups = groups};
    Tensor weight = fresh({outputs, channels / groups, kernel[0], kernel[1]});
    if (pick(0, 3) == 0) weight = channels_last(weight);
    Tensor y = convolution(x, weight, fresh({outputs}), options) / (channels / groups);
    if (pick(0, 2) > 0) return y;
    results_.push_back(convolution_backward_weight(y, x, weight.shape(), options));
    return convolution_backward_input(y, weight, x.shape(), options) / outputs;
  }

  Tensor other_layer(const Tensor& x) {
    const PoolOptions pool = {.stride = {pick(1, 2)}, .padding = {1}};
    switch (pick(0, 13)) {
      case 0: return average_pool(x, {3}, pool);
      case 1: return max_pool(x, {2, 3}, pool);
      case 2: return x - mean(x, {0, 2, 3}, true);
      case 3: return x * sigmoid(mean(x, {2, 3}, true));
      case 4: return softmax(x, static_cast<int>(pick(1, 3)));
      case 5: return x + fresh(x.shape());
      case 6: return concatenate({x, tanh(x)}, x.size(1) < 24 ? 1 : 3);
      case 7: return slice(x, static_cast<int>(pick(1, 3)), 0, to_end, 2) + 1;
      case 8: return cumsum(x, static_cast<int>(pick(1, 3)));
      case 9: return interpolate(x, {5, 6});
      case 10: return channels_last(x);
      case 11: return reshape(flip(flatten(x, 1), 1) * 2, x.shape());
      case 12: assign(select(x, static_cast<int>(pick(1, 3)), 0), 1); return x;
      default:
        results_.push_back(matmul(flatten(x, 1), fresh({x.element_count() / x.size(0), 3})));
        return x + transpose(fresh({x.size(0), x.size(2), x.size(1), x.size(3)}), 1, 2);
    }
  }

  std::mt19937 random_;
  Tensors images_;
  Tensors results_;
};

}  // namespace

TEST_CASE("random networks of convolutions", "[device][fusion][images]") {
  const bool is_cpu = device().type == DeviceType::cpu;
  for (unsigned seed = 0; seed < (is_cpu ? 40U : 3U) * (full() ? 15 : 1); ++seed) {
    CAPTURE(seed);
    check_against_reference([&] { return Network(seed).run(); }, 1e-4);
  }
}

TEST_CASE("convolutions of many channels in other ranks and dtypes", "[device][fusion][images]") {
  for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::i32}) {
    check_against_reference(
        [&] {
          const Tensor line =
              convolution(sample({2, 17, 21}, dtype), sample({18, 17, 5}, dtype, 1), {}, {.stride = {2}});
          const Tensor volume = sample({1, 16, 3, 4, 5}, dtype);
          return Tensors{
              max_pool(line, {3}, {.stride = {1}}), max_pool_indices(line, {3}),
              convolution(volume, sample({16, 1, 2, 3, 3}, dtype, 2), {}, {.padding = {1}, .groups = 16}),
              transposed_convolution(volume, sample({16, 17, 1, 2, 3}, dtype, 3), {}, {.stride = {2}})};
        },
        is_float(dtype) ? tolerance_for(dtype) : 0);
  }
}

TEST_CASE("a convolution and its gradients can be asked for channels last", "[device][images]") {
  const std::int64_t taps = GENERATE(1, 3);
  const std::int64_t groups = GENERATE(1, 16);
  CAPTURE(taps, groups);
  const Tensor x = channels_last(sample({2, 16, 5, 6}));
  const Tensor weight = sample({16, 16 / groups, taps, taps}, DType::f32, 1);
  const auto faces = [&](bool is_last) {
    const ConvolutionOptions options = {
        .stride = {2}, .padding = {1}, .groups = groups, .channels_last = is_last};
    const Tensor y = convolution(x, weight, sample({16}), options);
    return Tensors{y, convolution_backward_input(y, weight, x.shape(), options),
                   convolution_backward_weight(y, x, weight.shape(), options),
                   transposed_convolution(x, weight, sample({16}), options)};
  };
  const Tensors plain = faces(false);
  const Tensors last = faces(true);
  for (std::size_t i = 0; i < last.size(); ++i) {
    CHECK(plain[i].layout().is_contiguous());
    CHECK(permute(last[i], {0, 2, 3, 1}).layout().is_contiguous());
    CHECK(relative_error(last[i].read(), plain[i].read()) < 1e-6);
  }
}

TEST_CASE("windows that share taps, at every edge of a block", "[fusion][images]") {
  // Channels, height and width, and then the taps, the stride and the dilation.
  const auto [shape, taps, stride, dilation] =
      GENERATE(table<Dims, int, int, int>({{{19, 7, 7}, 3, 1, 1},
                                           {{16, 3, 71}, 5, 1, 1},
                                           {{131, 2, 9}, 2, 1, 1},
                                           {{17, 16, 29}, 3, 2, 1},
                                           {{16, 12, 20}, 3, 2, 2},
                                           {{2, 23, 37}, 11, 1, 1},
                                           {{3, 66, 140}, 3, 1, 1}}));
  const DType dtype = GENERATE(DType::f32, DType::bf16);
  CAPTURE(shape, taps, stride, dilation, dtype);
  const Tensor x = sample({3, shape[0], shape[1], shape[2]}, dtype);
  const Tensor weight = sample({shape[0], 1, taps, taps}, dtype, 1);
  const ConvolutionOptions options = {{stride}, {taps / 2}, {dilation}, shape[0]};
  check_against_reference(
      [&, taps = taps] {
        const Tensor y = relu(convolution(x, weight, {}, options));
        return Tensors{y, max_pool(y, {taps}, {.stride = {1}, .padding = {taps / 2}}),
                       convolution_backward_input(y, weight, x.shape(), options),
                       convolution_backward_weight(y, x, weight.shape(), options)};
      },
      tolerance_for(dtype));
}

TEST_CASE("a band across the channels of each pixel covers them all", "[fusion][images]") {
  const Tensor x = sample({600, GENERATE(129, 259, 513)});
  check_against_reference(
      [&] {
        const Tensor centred = x - mean(x, 0, true);
        return Tensors{centred, sum(centred * centred, 0)};
      },
      1e-5);
}

TEST_CASE("gathers and scatters along every axis of an image", "[device][fusion][images]") {
  // The first and the last of the axes that are flattened into the indexed one.
  const auto [first, last] = GENERATE(table<int, int>({{0, 0}, {1, 1}, {2, 2}, {3, 3}, {2, 3}, {1, 3}}));
  const DType dtype = GENERATE(DType::f32, DType::bf16);
  CAPTURE(first, last, dtype);
  check_against_reference(
      [&, first = first, last = last] {
        const Tensor image = convolved(sample({2, 3, 5, 7}, dtype));
        const Tensor x = flatten(image, first, last);
        const std::int64_t length = x.size(first);
        const Tensor picks = sample_indices(x.shape(), length);
        const Tensor sums = zeros_like(x);
        scatter_add(sums, first, picks, x);
        const Tensor latest = x + 1;
        scatter(latest, first, where(x > 1, picks, 0), x);
        return Tensors{gather(x, first, picks), index_select(x, first, sample_indices({2, 3}, length)),
                       gather(sample(x.shape()), first, where(x > 1, picks, 0)), latest,
                       reshape(sums, image.shape()) * image};
      },
      tolerance_for(dtype));
}

TEST_CASE("resampling and the gradient of pooling keep channels interleaved", "[fusion][images]") {
  if (device().type != DeviceType::cpu) return;
  const Tensor x = channels_last(sample({2, 16, 12, 12}));
  const Tensor weight = sample({16, 16, 3, 3}, DType::f32, 1);
  const Tensor twice = cast(arange(20) / 2, DType::i64);
  const auto kernels_around = [&](const std::function<Tensor(const Tensor&)>& layer) {
    return kernels([&] { return convolution(layer(convolution(x, weight)), weight); });
  };
  client().sync();
  const std::int64_t plain = kernels_around(std::identity());
  CHECK(kernels_around([&](const Tensor& y) { return index_select(y, 3, twice); }) == plain + 1);
  CHECK(kernels_around([](const Tensor& y) {
          Tensor placed = zeros_like(y);
          scatter_add(flatten(placed, 2), 2, flatten(max_pool_indices(y, {2}), 2),
                      flatten(max_pool(y, {2}), 2));
          return placed;
        }) == plain + 3);
}

TEST_CASE("uneven margins, and wide windows over pixels that would share cache sets", "[fusion][images]") {
  const auto [before, after] =
      GENERATE(table<Dims, Dims>({{{3, 3}, {3, 3}}, {{0, 2}, {1, 0}}, {{1, 0}, {4, 0}}, {{9, 1}, {0, 2}}}));
  const std::int64_t images = GENERATE(1, 2);
  const bool keeps_padded = GENERATE(false, true);
  CAPTURE(before, after, images, keeps_padded);
  const Tensor weight = sample({64, 1, 6, 6}, DType::f32, 1);
  check_against_reference(
      [&, before = before, after = after] {
        const Tensor padded = pad(sample({images, 64, images == 1 ? 12 : 8, 11}), before, after, 0.5);
        const Tensor y = convolution(padded, weight, {}, {.groups = 64});
        if (keeps_padded) cut_short();
        return Tensors{convolution(y, weight, {}, {.stride = {3}, .padding = {2}, .groups = 64}),
                       keeps_padded ? padded : y};
      },
      1e-5);
}

TEST_CASE("windows of every width are folded at every length", "[device][fusion][images]") {
  for (const std::int64_t taps : {2, 7, 11, 12}) {
    for (const std::int64_t length : {13, 29}) {
      check_against_reference(
          [&] {
            const Tensor x = sample({2, 1, length, length + 20});
            return Tensors{convolution(x, sample({1, 1, taps, taps}, DType::f32, 1)) + 1,
                           max_pool(x > 1.9, {taps}, {.stride = {1}})};
          },
          1e-5);
    }
  }
}

TEST_CASE("an image that outlives its window is as its strides say, to whatever comes next",
          "[device][images]") {
  const Tensor x = sample({2, 16, 5, 7});
  const Values expected = values(convolved(x));
  const auto left_over = [&] {
    Tensor y = convolved(x);
    cut_short();
    return y;
  };

  CHECK(values(left_over()) == expected);
  CHECK(values(flatten(left_over()) + 0) == expected);
  CHECK(values(bit_cast(bit_cast(left_over(), DType::i32) + 0, DType::f32)) == expected);
  for (const ExecutionMode mode : {ExecutionMode::op_by_op, ExecutionMode::reference}) {
    const Tensor y = left_over();
    const ModeGuard guard(mode);
    CHECK(values(y + 0) == expected);
  }

  const Tensor written = left_over();
  assign(select(written, 1, 3), 7);
  cut_short();
  CHECK(values(select(written, 1, 3)) == Values(70, 7));
  CHECK(values(select(written, 1, 4)) == values(select(tensor(expected, written.shape()), 1, 4)));

  const Tensor replaced = left_over();
  assign(replaced, counting(replaced.shape()));
  CHECK(values(replaced) == values(counting(replaced.shape())));

  const Tensor captured = left_over();
  const auto graphs = get_accelerator_graph_backend(device());
  const CapturedGraph graph = graphs->create_graph();
  Tensor copy;
  {
    const GraphCapture capture = graphs->capture(graph);
    copy = captured + 0;
  }
  graph.replay();
  CHECK(values(copy) == expected);

  if (device().type != DeviceType::cpu) return;
  const Tensor resolved = left_over();
  const float* const memory = client().resolve_tensor_float(resolved).data<float>();
  CHECK(Values(memory, memory + expected.size()) == expected);
  Values seen;
  client().register_op(Stream::current(), {"look", {left_over()}, {}}, [&](const OperationContext& context) {
    seen.assign(context.reads[0].data<float>(), context.reads[0].data<float>() + expected.size());
  });
  client().sync();
  CHECK(seen == expected);
}

}  // namespace frit::test
