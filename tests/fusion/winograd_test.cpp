// Convolutions of 3 x 3 windows with enough channels for Winograd's method.

#include <cmath>
#include <iostream>
#include <limits>

#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Of those that a new plan would launch.
int winograd_kernels(const std::function<Tensors()>& program) {
  int found = 0;
  Tensors results;
  for (const PlanExplanation& plan : explain(device(), [&] { results = program(); })) {
    for (const KernelExplanation& kernel : plan.kernels)
      found += kernel.code.find("Winograd") != std::string::npos ? 1 : 0;
  }
  return found;
}

}  // namespace

TEST_CASE("Winograd's method at odd sizes, in both layouts, and in the input's gradient",
          "[fusion][winograd]") {
  if (device().type != DeviceType::cpu) return;
  const auto [shape, outputs, padding] =
      GENERATE(table<Dims, std::int64_t, std::int64_t>({{{1, 32, 8, 8}, 32, 1},
                                                        {{1, 67, 9, 13}, 33, 0},
                                                        {{3, 33, 7, 4}, 41, 1},
                                                        {{17, 32, 4, 4}, 32, 1},
                                                        {{1, 32, 3, 135}, 32, 1}}));
  const bool is_channels_last = GENERATE(false, true);
  CAPTURE(shape, is_channels_last);
  const Tensor x = is_channels_last ? channels_last(sample(shape)) : sample(shape);
  Tensor weight = sample({outputs, shape[1], 3, 3}, DType::f32, 1);
  if (is_channels_last) weight = channels_last(weight);
  const Tensor bias = sample({outputs}, DType::f32, 2);
  const ConvolutionOptions options = {.padding = {padding}};
  const auto program = [&] {
    const Tensor y = relu(convolution(relu(x), weight, bias, options));
    return Tensors{y, convolution_backward_input(y, weight, x.shape(), options)};
  };
  client().sync();
  CHECK(winograd_kernels(program) == 2);
  check_against_reference(program, 5e-6);
}

TEST_CASE("other windows, few channels and small images are summed plainly", "[fusion][winograd]") {
  if (device().type != DeviceType::cpu) return;
  const auto kernels = [](const Dims& image, const Dims& weight, const ConvolutionOptions& options,
                          DType dtype = DType::f32) {
    return winograd_kernels(
        [&] { return Tensors{convolution(sample(image, dtype), sample(weight, dtype), {}, options)}; });
  };
  CHECK(kernels({1, 32, 18, 18}, {32, 32, 3, 3}, {}) == 1);
  CHECK(kernels({1, 32, 18, 18}, {32, 32, 3, 3}, {.stride = {2, 1}}) == 0);
  CHECK(kernels({1, 32, 18, 18}, {32, 32, 3, 3}, {.dilation = {1, 2}}) == 0);
  CHECK(kernels({1, 32, 18, 18}, {32, 32, 3, 3}, {}, DType::f64) == 0);
  CHECK(kernels({1, 32, 18, 18}, {32, 32, 3, 6}, {}) == 0);
  CHECK(kernels({1, 31, 18, 18}, {32, 31, 3, 3}, {}) == 0);
  CHECK(kernels({1, 32, 6, 6}, {32, 32, 3, 3}, {}) == 0);
}

TEST_CASE("child: a 3 x 3 convolution", "[.child]") {
  const auto program = [] { return Tensors{convolution(sample({1, 32, 18, 18}), sample({32, 32, 3, 3}))}; };
  std::cout << "by Winograd's method: " << winograd_kernels(program) << '\n';
}

TEST_CASE("FRIT_WINOGRAD turns the method off", "[settings][winograd]") {
  if (device().type != DeviceType::cpu) return;
  const auto output = [](const std::string& value) {
    return run_child("child: a 3 x 3 convolution", {"FRIT_WINOGRAD=" + value}).output;
  };
  CHECK_THAT(output("on"), Catch::Contains("by Winograd's method: 1"));
  CHECK_THAT(output("off"), Catch::Contains("by Winograd's method: 0"));
  CHECK_THAT(output("maybe"), Catch::Contains("FRIT_WINOGRAD: 'maybe' is not valid"));
}

TEST_CASE("a NaN or an infinity reaches only the windows that hold it", "[device][fusion][winograd]") {
  const double odd =
      GENERATE(std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity());
  const Tensor x = sample({1, 32, 11, 10});
  assign(select(select(select(x, 3, 4), 2, 9), 1, 7), odd);
  const auto program = [&] {
    return Tensors{convolution(x, sample({35, 32, 3, 3}, DType::f32, 1), {}, {.padding = {1}})};
  };
  check_against_reference(program, 5e-6);
  CHECK(std::ranges::count_if(values(program()[0]), [](double y) { return !std::isfinite(y); }) == 35 * 9);
}

TEST_CASE("Winograd's method gives the same bits on any threads, and with a packed weight",
          "[fusion][winograd]") {
  if (device().type != DeviceType::cpu) return;
  const Tensor x = channels_last(sample({GENERATE(1, 3), 48, 44, 30}));
  const Tensor weight = sample({40, 48, 3, 3}, DType::f32, 1);
  const Tensor mixer = sample({64, 40, 1, 1}, DType::f32, 2);
  const auto run = [&] { return values(convolution(relu(convolution(x, weight)), mixer)); };
  const int threads = cpu_thread_count();
  set_cpu_thread_count(1);
  const Values expected = run();
  set_cpu_thread_count(threads);
  for (int i = 0; i < 4; ++i) CHECK(run() == expected);
}

}  // namespace frit::test
