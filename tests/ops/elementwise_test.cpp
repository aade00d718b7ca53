#include <algorithm>

#include "tests/harness/samples.h"

// What each primitive computes is tested with the code generator. These tests are about which primitives a
// function queues, and in which dtype.

namespace frit::test {
namespace {

using enum DType;

TEST_CASE("promotion finds the smallest dtype that holds both", "[ops]") {
  CHECK(promote(boolean, u8) == u8);
  CHECK(promote(u8, u32) == u32);
  CHECK(promote(u8, i8) == i16);
  CHECK(promote(u8, i32) == i32);
  CHECK(promote(u32, i16) == i64);
  CHECK(promote(i64, f16) == f16);
  CHECK(promote(f16, bf16) == f32);
  CHECK(promote(bf16, f64) == f64);
  CHECK_REJECTS(promote(u64, i8), "no dtype holds both u64 and i8: cast one of them");
  for (const DType a : all_dtypes) {
    for (const DType b : all_dtypes) {
      if (std::min(a, b) != u64 || !is_signed_integer(std::max(a, b))) CHECK(promote(a, b) == promote(b, a));
    }
  }
}

TEST_CASE("a scalar or a tensor of rank 0 changes only the kind of a result", "[device][ops]") {
  const Tensor bytes = vector({200}, u8);
  CHECK(text(bytes + 100) == "u8[1] 44");
  CHECK(text(bytes + 0.5) == "f32[1] 200.5");
  CHECK(text(bytes + vector({100}, i8)) == "i16[1] 300");
  CHECK(result_dtype(vector({1}, boolean), 2) == i64);
  CHECK(result_dtype(vector({1}, boolean), true) == boolean);
  CHECK(result_dtype(0.5, vector({1}, f16)) == f16);
  CHECK(result_dtype(tensor({1}, {}, f64), vector({1}, f16)) == f16);
  CHECK(result_dtype(tensor({1}, {}, f64), bytes) == f64);
  CHECK(result_dtype(tensor({1}, {}, i8), 1000) == i8);
  CHECK(cast(bytes, u8).handle() == bytes.handle());
  CHECK(text(cast(vector({-1.9, 300, not_a_number}), i8)) == "i8[3] -1 127 0");
}

TEST_CASE("each real function is the one that it names", "[device][ops]") {
  struct Function {
    Tensor (*on_tensor)(const Tensor&);
    double (*on_host)(double);
  };
  const std::vector<Function> functions = {{sqrt, std::sqrt},
                                           {exp, std::exp},
                                           {expm1, std::expm1},
                                           {log, std::log},
                                           {log1p, std::log1p},
                                           {log2, std::log2},
                                           {log10, std::log10},
                                           {erf, std::erf},
                                           {sin, std::sin},
                                           {cos, std::cos},
                                           {tan, std::tan},
                                           {asin, std::asin},
                                           {acos, std::acos},
                                           {atan, std::atan},
                                           {sinh, std::sinh},
                                           {cosh, std::cosh},
                                           {tanh, std::tanh},
                                           {asinh, std::asinh},
                                           {acosh, std::acosh},
                                           {atanh, std::atanh},
                                           {floor, std::floor},
                                           {ceil, std::ceil},
                                           {trunc, std::trunc},
                                           {round, std::nearbyint},
                                           {abs, std::fabs},
                                           {square, [](double x) { return x * x; }},
                                           {sign, [](double x) { return std::copysign(1, x); }},
                                           {reciprocal, [](double x) { return 1 / x; }},
                                           {rsqrt, [](double x) { return 1 / std::sqrt(x); }}};
  const Values inputs = {-1.75, -0.375, 0.625, 2.5};
  const Tensor x = vector(inputs);
  std::vector<Tensor> results;
  for (const Function& function : functions) results.push_back(function.on_tensor(x));
  for (std::size_t i = 0; i < functions.size(); ++i) {
    CAPTURE(i);
    Values expected = inputs;
    std::ranges::transform(inputs, expected.begin(), functions[i].on_host);
    CHECK(relative_error(results[i].read(), vector(expected).read()) < 1e-6);
  }
  CHECK(text(sqrt(vector({9}, i32))) == "f32[1] 3");
  CHECK(text(rsqrt(vector({4}, u8))) == "f32[1] 0.5");
  CHECK(atan2(vector({1}, i32), -1).item<float>() == Approx(std::atan2(1, -1)));
  CHECK(text(floor(vector({-3}, i8))) == "i8[1] -3");
}

TEST_CASE("operators take a scalar on either side, and broadcast", "[device][ops]") {
  const Tensor x = vector({1, 4}, i32);
  CHECK(text(stack({x + 2, 2 - x, x * x, -x, pow(x, 3), pow(2, x)})) ==
        "i32[6,2] 3 6 1 -2 1 16 -1 -4 1 64 2 16");
  CHECK(text(stack({x & 5, 2 | x, x ^ 1, ~x, x << 2, -64 >> x})) == "i32[6,2] 1 4 3 6 0 5 -2 -5 4 16 -32 -4");
  CHECK(text(stack({x == 1, x != 1, x < 4, x <= 4, x > 1, x >= 1, 2 < x})) ==
        "bool[7,2] 1 0 0 1 1 0 1 1 0 1 1 1 0 1");
  CHECK(text(stack({minimum(x, 2), maximum(2, x), clamp(x, 2, 3)})) == "i32[3,2] 1 2 2 4 2 3");
  CHECK(text(x / unsqueeze(x, 1)) == "f32[2,2] 1 4 0.25 1");
  const Tensor y = vector({-3, 4});
  CHECK(text(stack({pow(y, 2), pow(y, 3), pow(y, 0.5)})) == "f32[3,2] 9 16 -27 64 nan 2");
}

TEST_CASE("a comparison does not wrap its scalar", "[device][ops]") {
  const Tensor x = vector({0, 44, 255}, u8);
  CHECK(text(stack({x<300, x == 300, x> - 1, x == 255})) == "bool[4,3] 1 1 1 0 0 0 1 1 1 0 0 1");
  CHECK(text(vector({1}, u64) > -1) == "bool[1] 1");
  CHECK(text(vector({-1}, i64) == std::numeric_limits<std::uint64_t>::max()) == "bool[1] 0");
}

TEST_CASE("division rounds down or towards zero, as asked", "[device][ops]") {
  for (const DType dtype : {i32, f32}) {
    const Tensor a = vector({7, -7, 7, -7, 6}, dtype);
    const Tensor b = vector({2, 2, -2, -2, -3}, dtype);
    CHECK(values(stack({floor_divide(a, b), a % b})) == Values{3, -4, -4, 3, -2, 1, 1, -1, -1, 0});
    CHECK(values(stack({trunc_divide(a, b), fmod(a, b)})) == Values{3, -3, -3, 3, -2, 1, -1, 1, -1, 0});
  }
  CHECK(text(stack({floor_divide(vector({-7}, i8), 0), vector({-7}, i8) % 0})) == "i8[2,1] 0 -7");
  CHECK(text(remainder(250, vector({7}, u8))) == "u8[1] 5");
  // In f64, 1 / 0.1 rounds up to 10.
  CHECK(text(floor_divide(vector({1, 1, -1, -0.0, 1}, f64), vector({0.1, 0, infinity, 2, infinity}, f64))) ==
        "f64[5] 9 inf -1 -0 0");
}

TEST_CASE("logic treats anything but zero as true", "[device][ops]") {
  const Tensor a = vector({0, 0, 2, not_a_number});
  const Tensor b = vector({0, 4, 0, 1}, i32);
  CHECK(text(stack({logical_and(a, b), logical_or(a, b), logical_xor(a, b), logical_not(a)})) ==
        "bool[4,4] 0 0 0 1 0 1 1 1 0 1 1 0 1 1 0 0");
  CHECK(text(stack({(a != 0) + (b != 0), (a != 0) * (b != 0)})) == "bool[2,4] 0 1 1 1 0 0 0 1");
  const Tensor special = vector({1, -infinity, not_a_number}, f16);
  CHECK(text(stack({isnan(special), isinf(special), isfinite(special)})) == "bool[3,3] 0 0 1 0 1 0 1 0 0");
  CHECK(text(isfinite(b) & ~isinf(b) & ~isnan(b)) == "bool[4] 1 1 1 1");
  CHECK(text(where(b > 0, b, 0.5)) == "f32[4] 0.5 4 0.5 1");
  CHECK(text(where(b > 0, 1, -1)) == "i64[4] -1 1 -1 1");
}

TEST_CASE("in-place operators write through the view", "[device][ops]") {
  const Tensor x = vector({12, 12, 12, 12, 12, 12, 12, 12, 12}, i32);
  select(x, 0, 0) += 5;
  select(x, 0, 1) -= 5;
  select(x, 0, 2) *= tensor({5}, {}, i64);
  select(x, 0, 3) %= -5;
  select(x, 0, 4) &= 5;
  select(x, 0, 5) |= 5;
  select(x, 0, 6) ^= 5;
  select(x, 0, 7) <<= 2;
  select(x, 0, 8) >>= 2;
  CHECK(text(x) == "i32[9] 17 7 60 -3 4 13 9 48 3");
  const Tensor y = vector({1, 2}, f16);
  y /= vector({2, 8});
  y += flip(y, 0);
  CHECK(text(y) == "f16[2] 0.75 0.75");
}

TEST_CASE("elementwise functions name the rule that a call breaks", "[device][ops]") {
  const Tensor x = counting({2}, i32);
  CHECK_REJECTS(x += 0.5, "add: cannot write a result of f32 in place into i32[2]");
  CHECK_REJECTS(x /= 2, "divide: cannot write a result of f32 in place into i32[2]");
  CHECK_REJECTS(x %= 0.5, "remainder: cannot write a result of f32 in place into i32[2]");
  CHECK_REJECTS(minimum(1, 2), "minimum: one operand must be a tensor");
  CHECK_THROWS_WITH(x + counting({3}, i32), Catch::Contains("sizes 2 and 3 do not broadcast"));
  CHECK_THROWS_WITH(x & 0.5, Catch::Contains("it needs an integer or boolean dtype"));
  CHECK_THROWS_WITH(where(x, 1, 2), Catch::Contains("the condition must be bool"));
  CHECK_THROWS_AS(x + Tensor(), InvalidArgument);
  CHECK_THROWS_AS(exp(Tensor()), InvalidArgument);
}

}  // namespace
}  // namespace frit::test
