#include <array>
#include <map>
#include <string_view>

#include "tests/harness/samples.h"

// The reference interpreter shares the composites' definitions, so these are checked against PyTorch. In f64
// on the reference, a case must give PyTorch's fingerprint; on the device, it must give those same elements.

namespace frit::test {
namespace {

using enum DType;
using Arguments = std::vector<Dims>;
using Composite = std::function<Tensor(const Arguments&, DType)>;

struct Case {
  std::string_view name;
  Arguments arguments;
  Dims shape;
  std::array<double, 2> fingerprint;
};

const std::vector<Case> cases = {
#include "tests/ops/pytorch_values.inc"
};

Composite activation(Tensor (*function)(const Tensor&)) {
  return [=](const Arguments& a, DType t) { return function(sample(a[0], t) * 4); };
}

Tensor batch_norm_case(const Arguments& a, DType t) {
  const Tensor mean = sample({3}, t, 1);
  const Tensor variance = abs(sample({3}, t, 2));
  const Tensor y = batch_norm(sample(a[0], t), mean, variance, sample({3}, t, 3), sample({3}, t, 4),
                              {.training = a[1][0] == 1, .momentum = 0.25, .epsilon = 0.01});
  return concatenate({flatten(y), mean, variance});
}

Tensor attention_case(const Arguments& a, DType t) {
  const Tensor query = sample(a[0], t);
  const Tensor key = sample(a[1], t, 1);
  Dims value_shape = a[1];
  value_shape[key.rank() - 1] = 3;
  AttentionOptions options{.causal = a[2][0] == 1};
  if (a[2][1] > 0) options.mask = sample({query.size(-3), query.size(-2), key.size(-2)}, t, 3);
  if (a[2][1] == 1) options.mask = options.mask > 1;
  return attention(query, key, sample(value_shape, t, 2), options);
}

ConvolutionOptions convolution_options(const Arguments& a) { return {a[2], a[3], a[4], a[5][0]}; }

Tensor convolution_case(const Arguments& a, DType t) {
  return convolution(sample(a[0], t), sample(a[1], t, 1), sample({a[1][0]}, t, 2), convolution_options(a));
}

PoolOptions max_options(const Arguments& a) { return {a[2], a[3], a[4], a[5][0] == 1}; }
PoolOptions average_options(const Arguments& a) { return {a[2], a[3], {1}, a[5][0] == 1, a[5][1] == 1}; }
Tensor max_pool_case(const Arguments& a, DType t) { return max_pool(sample(a[0], t), a[1], max_options(a)); }

Tensor average_pool_case(const Arguments& a, DType t) {
  return average_pool(sample(a[0], t), a[1], average_options(a));
}

/// A gradient for the result of `forward`.
Tensor gradient_for(const Composite& forward, const Arguments& a, DType t) {
  const ModeGuard compiles_nothing(ExecutionMode::reference);
  return sample(forward(a, t).shape(), t, 3);
}

// clang-format off
const std::map<std::string_view, Composite> composites = {
    {"relu", activation(relu)},
    {"leaky_relu", activation([](const Tensor& x) { return leaky_relu(x, 0.2); })},
    {"elu", activation([](const Tensor& x) { return elu(x, 1.5); })},
    {"sigmoid", activation(sigmoid)},
    {"log_sigmoid", activation(log_sigmoid)},
    {"silu", activation(silu)},
    {"softplus", activation(softplus)},
    {"mish", activation(mish)},
    {"hard_sigmoid", activation(hard_sigmoid)},
    {"hard_swish", activation(hard_swish)},
    {"gelu", activation(gelu)},
    {"gelu_tanh", activation(gelu_tanh)},
    {"softmax", [](const Arguments& a, DType t) { return softmax(sample(a[0], t) * 64, a[1][0]); }},
    {"log_softmax", [](const Arguments& a, DType t) { return log_softmax(sample(a[0], t) * 64, a[1][0]); }},
    {"layer_norm", [](const Arguments& a, DType t) {
       return layer_norm(sample(a[0], t), sample(a[1], t, 1), sample(a[1], t, 2), 0.01); }},
    {"rms_norm", [](const Arguments& a, DType t) {
       return rms_norm(sample(a[0], t), sample(a[1], t, 1), 0.01); }},
    {"variance", [](const Arguments& a, DType t) { return variance(sample(a[0], t), a[1], false, a[2][0]); }},
    {"batch_norm", batch_norm_case},
    {"matmul", [](const Arguments& a, DType t) { return matmul(sample(a[0], t), sample(a[1], t, 1)); }},
    {"linear", [](const Arguments& a, DType t) {
       return linear(sample(a[0], t), sample(a[1], t, 1), sample({a[1][0]}, t, 2)); }},
    {"attention", attention_case},
    {"convolution", convolution_case},
    {"convolution_backward_input", [](const Arguments& a, DType t) {
       return convolution_backward_input(gradient_for(convolution_case, a, t), sample(a[1], t, 1), a[0],
                                         convolution_options(a)); }},
    {"convolution_backward_weight", [](const Arguments& a, DType t) {
       return convolution_backward_weight(gradient_for(convolution_case, a, t), sample(a[0], t), a[1],
                                          convolution_options(a)); }},
    {"transposed_convolution", [](const Arguments& a, DType t) {
       return transposed_convolution(sample(a[0], t), sample(a[1], t, 1), sample({a[1][1] * a[5][0]}, t, 2),
                                     convolution_options(a), a[6]); }},
    {"max_pool", max_pool_case},
    {"max_pool_indices", [](const Arguments& a, DType t) {
       return max_pool_indices(sample(a[0], t), a[1], max_options(a)); }},
    {"max_pool_backward", [](const Arguments& a, DType t) {
       return max_pool_backward(gradient_for(max_pool_case, a, t), sample(a[0], t), a[1], max_options(a)); }},
    {"average_pool", average_pool_case},
    {"average_pool_backward", [](const Arguments& a, DType t) {
       return average_pool_backward(gradient_for(average_pool_case, a, t), a[0], a[1], average_options(a)); }},
    {"interpolate", [](const Arguments& a, DType t) {
       return interpolate(sample(a[0], t), a[1], static_cast<Interpolation>(a[2][0]), a[2][1] == 1); }},
    {"pad", [](const Arguments& a, DType t) {
       return pad(sample(a[0], t), a[1], a[2], static_cast<PadMode>(a[3][0])); }},
};
// clang-format on

std::string describe(const Case& test_case) {
  std::string description(test_case.name);
  for (const Dims& argument : test_case.arguments) description += " " + to_string(argument);
  return description;
}

HostData on_reference(const Case& test_case) {
  const ModeGuard guard(ExecutionMode::reference);
  return composites.at(test_case.name)(test_case.arguments, f64).read();
}

TEST_CASE("composites are defined as in PyTorch", "[device][ops]") {
  for (const Case& test_case : cases) {
    INFO(describe(test_case));
    const HostData result = on_reference(test_case);
    CHECK(to_string(result.shape) == to_string(test_case.shape));
    const Values elements = to_doubles(result);
    constexpr std::array frequencies = {0.7, 2.3};
    for (std::size_t k = 0; k < frequencies.size(); ++k) {
      double total = 0;
      for (std::size_t i = 0; i < elements.size(); ++i) {
        total += elements[i] * std::cos((static_cast<double>(i) * frequencies[k]) + 1);
      }
      CHECK(total == Approx(test_case.fingerprint[k]).epsilon(0).margin(1e-9));
    }
  }
}

TEST_CASE("composites give PyTorch's values on the device, in every float dtype", "[device][ops]") {
  constexpr std::array dtypes = {f32, f64, f16, bf16};
  for (std::size_t row = 0; row < cases.size(); ++row) {
    const HostData expected = on_reference(cases[row]);
    for (std::size_t column = 0; column < dtypes.size(); ++column) {
      const DType dtype = dtypes[column];
      if (dtype != f32 && !is_sampled(row + (4 * column), 13)) continue;
      INFO(describe(cases[row]) << " in " << name_of(dtype));
      const HostData actual = composites.at(cases[row].name)(cases[row].arguments, dtype).read();
      CHECK(actual.dtype == (expected.dtype == f64 ? dtype : expected.dtype));
      const Tensor widened = tensor(to_doubles(actual), actual.shape, expected.dtype);
      CHECK(relative_error(widened.read(), expected) <= tolerance_for(dtype));
    }
  }
}

TEST_CASE("composites stay finite at the extremes", "[device][ops]") {
  const Tensor x = vector({-1e4, 1e4});
  CHECK(text(concatenate({sigmoid(x), softplus(x), log_sigmoid(x), softmax(x), log_softmax(x)})) ==
        "f32[10] 0 1 0 10000 -10000 0 0 1 -20000 0");
  CHECK(text(concatenate({silu(x), gelu_tanh(x), mish(x)})) == "f32[6] -0 10000 -0 10000 -0 10000");
  CHECK(text(relu(vector({not_a_number, -infinity, infinity}))) == "f32[3] nan 0 inf");
  // The mean is far from zero, and the squares do not fit in f16.
  CHECK(text(layer_norm(vector({1000, 2000}, f16))) == "f16[2] -1 1");
  CHECK(text(rms_norm(vector({-1000, 1000}, f16))) == "f16[2] -1 1");
}

TEST_CASE("composites take empty tensors", "[device][ops]") {
  CHECK(text(softmax(sample({2, 0}))) == "f32[2,0]");
  CHECK(text(matmul(sample({2, 0}), sample({0, 1}))) == "f32[2,1] 0 0");
  CHECK(text(attention(sample({1, 4}), sample({0, 4}), sample({0, 2}))) == "f32[1,2] 0 0");
  CHECK(text(convolution(sample({0, 2, 4}), sample({3, 2, 2}))) == "f32[0,3,3]");
  CHECK(text(convolution_backward_weight(sample({0, 1, 3}), sample({0, 1, 4}), {1, 1, 2})) ==
        "f32[1,1,2] 0 0");
  CHECK(text(average_pool_backward(sample({1, 0, 2}), {1, 0, 4}, {2})) == "f32[1,0,4]");
}

TEST_CASE("convolution and pooling read strided images", "[device][ops]") {
  const Tensor weight = strided_sample({8, 2, 2, 3}, i32, 1);
  const Tensor cropped = slice(sample({2, 4, 5, 9}, i32), -1, 1, 7);
  for (const Tensor& image : {strided_sample({2, 4, 5, 6}, i32), flip(flip(cropped, -1), -2),
                              expand(sample({5, 1}, i32), {2, 4, 5, 6})}) {
    CHECK(values(convolution(image, weight, {}, {.groups = 2})) ==
          values(convolution(clone(image), clone(weight), {}, {.groups = 2})));
    CHECK(values(max_pool(image, {2})) == values(max_pool(clone(image), {2})));
  }
}

TEST_CASE("padding never wins a max pool", "[device][ops]") {
  const Tensor x = tensor({-infinity, -infinity, not_a_number, 1}, {1, 1, 4});
  CHECK(text(max_pool(x, {2}, {.padding = {1}})) == "f32[1,1,3] -inf nan 1");
  CHECK(text(max_pool_indices(x, {2}, {.padding = {1}})) == "i64[1,1,3] 0 2 3");
  CHECK(text(max_pool(tensor({-5, -7}, {1, 1, 2}, i8), {2}, {.padding = {1}})) == "i8[1,1,2] -5 -7");
  const Tensor one = tensor({3}, {1, 1, 1});
  CHECK(text(max_pool_backward(one, one, {2}, {.padding = {1}, .dilation = {2}})) == "f32[1,1,1] 0");
}

TEST_CASE("composites fuse", "[device][ops]") {
  const Tensor x = sample({12, 40});
  const Tensor row = sample({40}, f32, 1);
  const Tensor weight = sample({40, 40}, f32, 2);
  const Tensor image = sample({2, 4, 8, 8});
  const Tensor filter = sample({4, 4, 3, 3});
  const Tensor channel = sample({4});
  CHECK(kernels([&] { return mish(gelu(x) + row); }) == 1);
  CHECK(kernels([&] { return softmax(x * 2); }) == 1);
  CHECK(kernels([&] { return log_softmax(cast(x, bf16)); }) == 1);
  CHECK(kernels([&] { return layer_norm(x + row, row, row); }) == 1);
  CHECK(kernels([&] { return rms_norm(x, row); }) == 1);
  CHECK(kernels([&] { return relu(linear(x, weight, row)); }) == 1);
  CHECK(kernels([&] { return attention(x, x, x, {.causal = true}); }) == 1);
  CHECK(kernels([&] { return relu(convolution(image, sample({4, 4, 1, 1}), channel)); }) == 1);
  CHECK(kernels([&] { return relu(convolution(image, filter, channel)); }) == 1);
  CHECK(kernels([&] { return max_pool(relu(image), {2}); }) == 1);
  CHECK(kernels([&] { return average_pool(image, {3}); }) == 1);
  // One more for a table with an entry for each channel.
  CHECK(kernels([&] { return relu(batch_norm(image, channel, abs(channel), channel, channel)); }) <= 2);
  // Three more for padding: the copy, and the margins of each axis.
  CHECK(kernels([&] { return relu(convolution(image, filter, channel, {.padding = {1}})); }) <= 5);
  // For each axis, a table of positions and a pass over the image.
  CHECK(kernels([&] { return interpolate(image, {16}, Interpolation::linear); }) <= 4);
}

TEST_CASE("products and norms name the rule that a call breaks", "[device][ops]") {
  const auto of = [](const Dims& shape) { return empty(shape, f32, device()); };
  CHECK_REJECTS(matmul(of({4, 3}), of({5, 2})),
                "matmul: cannot multiply f32[4,3] by f32[5,2]: inner sizes 3 and 5 differ");
  CHECK_REJECTS(matmul(of({2, 1, 3}), of({4, 3, 1})),
                "matmul: cannot multiply f32[2,1,3] by f32[4,3,1]: batch sizes 2 and 4 differ");
  CHECK_REJECTS(matmul(of({}), of({1})),
                "matmul: cannot multiply f32[] by f32[1]: each needs at least one axis");
  CHECK_REJECTS(matmul(of({1}), Tensor()), "matmul: the tensor is undefined");
  CHECK_REJECTS(
      linear(of({2, 3}), of({3, 4})),
      "linear: cannot apply a weight of f32[3,4] to f32[2,3]: they must be [outputs,inputs] and [..,inputs]");
  CHECK_REJECTS(linear(of({3}), of({4, 3}), of({3})), "linear: the bias is f32[3], but must have shape [4]");
  CHECK_REJECTS(softmax(of({3}), 1), "softmax: axis 1 is out of range for f32[3]");
  CHECK_REJECTS(layer_norm(of({2, 3}), of({2})), "layer_norm: the weight is f32[2], but must have shape [3]");
  CHECK_REJECTS(rms_norm(of({})), "rms_norm: f32[] has no axis to normalise");
  CHECK_REJECTS(batch_norm(of({3}), {}, {}),
                "batch_norm: the input must be [batch,channels,..], but is f32[3]");
  CHECK_REJECTS(batch_norm(of({2, 3}), {}, {}),
                "batch_norm: outside training, it needs a running mean and variance");
  CHECK_REJECTS(batch_norm(of({1, 3}), {}, {}, {}, {}, {.training = true}),
                "batch_norm: training needs more than one value for each channel of f32[1,3]");
  CHECK_REJECTS(
      attention(of({2, 4}), of({3, 5}), of({3, 1})),
      "attention: cannot attend with query f32[2,4], key f32[3,5] and value f32[3,1]: queries and keys "
      "differ in width");
  CHECK_THROWS_WITH(attention(of({3, 2, 4}), of({2, 2, 4}), of({2, 2, 4})),
                    Catch::EndsWith("the query heads are not a multiple of the key heads"));
  CHECK_REJECTS(attention(of({2, 4}), of({3, 4}), of({3, 4}), {.mask = of({2})}),
                "attention: the mask f32[2] must hold booleans or floats, and broadcast to [2,3]");
}

TEST_CASE("image ops name the rule that a call breaks", "[device][ops]") {
  const Tensor x = sample({1, 4, 5});
  const Tensor w = sample({4, 4, 3});
  CHECK_REJECTS(convolution(sample({4, 5}), w),
                "convolution: an image has a batch, channels and 1 to 3 spatial axes, not the shape [4,5]");
  CHECK_REJECTS(convolution(x, sample({4, 4})),
                "convolution: the weight [4,4] and the image [1,4,5] differ in rank");
  CHECK_REJECTS(convolution(x, w, {}, {.groups = 2}),
                "convolution: the image [1,4,5] has 4 channels, but the weight [4,4,3] takes 8");
  CHECK_REJECTS(convolution(x, w, {}, {.groups = 3}),
                "convolution: the first axis of the weight [4,4,3] does not divide into 3 groups");
  CHECK_REJECTS(convolution(x, w, {}, {.stride = {0}}),
                "convolution: the stride [0] must be from 1 to 2147483647");
  CHECK_REJECTS(convolution(x, w, {}, {.padding = {1, 1}}),
                "convolution: the padding [1,1] needs one entry, or one for each of 1 spatial axes");
  CHECK_REJECTS(convolution(x, w, {}, {.dilation = {3}}),
                "convolution: a window of 7 does not fit in axis 2 of [1,4,5] with a padding of 0");
  CHECK_REJECTS(convolution(x, w, sample({3})), "convolution: the bias is f32[3], but must have shape [4]");
  CHECK_REJECTS(
      transposed_convolution(x, w, {}, {}, {1}),
      "transposed_convolution: the output padding [1] must be less than the stride or the dilation");
  CHECK_REJECTS(transposed_convolution(x, w, {}, {.padding = {4}}),
                "transposed_convolution: nothing is left of axis 2 of f32[1,4,5] with a padding of 4");
  CHECK_REJECTS(convolution_backward_input(x, w, x.shape()),
                "convolution_backward_input: the gradient is f32[1,4,5], but must have shape [1,4,3]");
  CHECK_REJECTS(max_pool(x, {2}, {.padding = {2}}),
                "max_pool: the padding [2] is more than half of the kernel [2]");
  CHECK_REJECTS(max_pool_backward(x, x, {2}),
                "max_pool_backward: the gradient is f32[1,4,5], but must have shape [1,4,2]");
  CHECK_REJECTS(average_pool(x, {2}, {.dilation = {2}}), "average_pool: an average takes no dilation");
  CHECK_REJECTS(interpolate(x, {3}, Interpolation::nearest, true),
                "interpolate: nearest has no corners to align");
  CHECK_REJECTS(interpolate(sample({1, 1, 0}), {3}), "interpolate: f32[1,1,0] has an empty spatial axis");
}

}  // namespace
}  // namespace frit::test
