// The expected texts are those of NumPy 2.4.

#include <sstream>

#include <frit/format.h>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using enum DType;

TEST_CASE("elements print in NumPy's notation", "[device][printing]") {
  CHECK(format_values(vector({1, 0.1, -12.25})) == "[  1.     0.1  -12.25]");
  CHECK(format_values(vector({1.0 / 3, not_a_number, -infinity}, f64)) ==
        "[0.33333333        nan       -inf]");
  CHECK(format_values(vector({1e-5, -1.5, 0})) == "[ 1.0e-05 -1.5e+00  0.0e+00]");
  CHECK(format_values(vector({1e100, 1}, f64)) == "[1.e+100 1.e+000]");
  CHECK(format_values(vector({0.1, 3.14}, f16)) == "[0.1  3.14]");
  CHECK(format_values(vector({-5, 100}, i8)) == "[ -5 100]");
  CHECK(format_values(vector({1, 1}, boolean)) == "[ True  True]");
  CHECK(format_values(tensor({2}, {})) == "2.0");
  CHECK(format_values(tensor({1.5e-7}, {})) == "1.5e-07");
  CHECK(format_values(tensor({1}, {}, boolean)) == "True");
  CHECK(format_values(sample({2, 0})) == "[]");
}

TEST_CASE("arrays print in NumPy's brackets, lines and summaries", "[device][printing]") {
  CHECK(format_values(counting({2, 2, 2}, i32)) == "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
  CHECK(format_values(counting({12}, u8), {.line_width = 20}) == "[ 0  1  2  3  4  5\n  6  7  8  9 10 11]");
  CHECK(format_values(counting({40, 30}, i64), {.edge_items = 1}) ==
        "[[   0 ...   29]\n ...\n [1170 ... 1199]]");
  CHECK(format_values(expand(vector({2}), {1LL << 40})) == "[2. 2. 2. ... 2. 2. 2.]");
  CHECK_REJECTS(format_values(sample({1}), {.precision = -1}),
                "format_values: it cannot show -1 digits and 3 edge items");
}

TEST_CASE("tensors go to streams and to fmt", "[device][printing]") {
  const Tensor x = vector({1.0 / 3, 2});
  std::ostringstream stream;
  stream << x << x.dtype() << x.shape() << Device::cuda(1) << ' ' << Tensor();
  CHECK(stream.str() == "[0.33333334 2.        ]f32[2]cuda:1 an undefined tensor");
  CHECK(fmt::format("{:.2} {:>4}{} {}", x, x.dtype(), x.shape(), Device::cpu()) ==
        "[0.33 2.  ]  f32[2] cpu:0");
  CHECK(fmt::format("{}", cast(x, i32) << 1) == "[0 4]");
}

}  // namespace
}  // namespace frit::test
