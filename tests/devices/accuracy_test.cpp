// The error bounds of docs/numerics.md, against the C library's long double functions. With `--full
// --success` the output has the worst error that was seen for each.

#include <cmath>
#include <limits>
#include <numbers>

#include <fmt/core.h>

#include "ir/op_table.h"
#include "tests/devices/elements.h"

namespace frit::test {
namespace {

using Real = long double;

struct Function {
  OpCode code;
  std::function<Real(Real, Real)> exact;
  double bound;            ///< In ULP, for f32 and f64.
  double hardest_f32 = 0;  ///< The argument with the largest error among all f32.
};

auto unary(Real (*function)(Real)) {
  return [function](Real x, Real /*unused*/) { return function(x); };
}

const std::vector<Function> functions = {
    {OpCode::exp, unary(std::exp), 1, 0x1.4cc98p2},
    {OpCode::expm1, unary(std::expm1), 2.5, 0x1.907d84p-2},
    {OpCode::log, unary(std::log), 1.5, 0x1.93dbdp-1},
    {OpCode::log1p, unary(std::log1p), 2, 0x1.a83d26p-2},
    {OpCode::log2, unary(std::log2), 1.5, 0x1.69fddap0},
    {OpCode::log10, unary(std::log10), 1.5, 0x1.53e772p0},
    {OpCode::erf, unary(std::erf), 3, 0x1.c479ecp-3},
    {OpCode::sin, unary(std::sin), 2, 0x1.382b86p105},
    {OpCode::cos, unary(std::cos), 2, 0x1.1f5ed4p98},
    {OpCode::tan, unary(std::tan), 4, 0x1.7bfdd8p16},
    {OpCode::asin, unary(std::asin), 2.5, 0x1.0020a6p-1},
    {OpCode::acos, unary(std::acos), 1.5, 0x1.156bb2p-1},
    {OpCode::atan, unary(std::atan), 2.5, 0x1.123568p0},
    {OpCode::sinh, unary(std::sinh), 2, 0x1.fe4f98p2},
    {OpCode::cosh, unary(std::cosh), 2.5, 0x1.063a6cp3},
    {OpCode::tanh, unary(std::tanh), 3.5, 0x1.6cbf52p-3},
    {OpCode::asinh, unary(std::asinh), 2.5, 0x1.6a385p-2},
    {OpCode::acosh, unary(std::acosh), 3, 0x1.01e2b4p0},
    {OpCode::atanh, unary(std::atanh), 3, 0x1.5f942cp-3},
    {OpCode::power, [](Real x, Real y) { return std::pow(x, y); }, 1},
    {OpCode::atan2, [](Real y, Real x) { return std::atan2(y, x); }, 2.5},
};

/// An f16 or bf16 result is the f32 one rounded again.
constexpr double half_bound = 0.501;

struct Precision {
  int digits;
  int max_exponent;
};

Precision precision_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {11, 15};
    case DType::bf16: return {8, 127};
    case DType::f32: return {24, 127};
    default: return {53, 1023};
  }
}

/// NaNs, zeros, infinities and signs must be exactly right. An overflow counts as the next value after the
/// largest.
double error_in_ulp(Real actual, Real exact, Precision precision) {
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) && std::isnan(exact) ? 0 : wrong;
  if (std::signbit(actual) != std::signbit(exact)) return wrong;
  if (exact == 0 || std::isinf(exact)) return actual == exact ? 0 : wrong;
  const Real overflow = std::ldexp(1.0L, precision.max_exponent + 1);
  const Real distance = std::abs(std::min(std::abs(actual), overflow) - std::min(std::abs(exact), overflow));
  const int exponent = std::clamp(std::ilogb(exact), 1 - precision.max_exponent, precision.max_exponent);
  return static_cast<double>(std::ldexp(distance, precision.digits - 1 - exponent));
}

/// Draws arguments from the places where range reductions change their minds.
class Sampler {
 public:
  explicit Sampler(DType dtype) : precision_(precision_of(dtype)) {}

  double argument() { return random_() % 2 == 0 ? magnitude() : -magnitude(); }
  /// Where e^x goes from zero to infinity, and a little more.
  double logarithm() { return between(-0.85, 0.85) * precision_.max_exponent; }

 private:
  double between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }

  double magnitude() {
    const int largest = precision_.max_exponent;
    switch (random_() % 7) {
      case 0: return std::exp2(between(1 - largest - precision_.digits, largest + 1));
      case 1: return std::exp2(between(-precision_.digits, precision_.digits));
      case 2: return 1 + (between(-1, 1) * std::exp2(between(-precision_.digits, 0)));
      case 3: return std::floor(std::exp2(between(0, precision_.digits))) * std::numbers::pi / 2;
      case 4: return logarithm();
      case 5: return between(0, 8);
      default: return between(0, 1);
    }
  }

  Precision precision_;
  std::mt19937_64 random_{1};
};

struct Arguments {
  Words x;
  Words y;
};

Arguments arguments_for(const Function& function, DType dtype) {
  const bool binary = ir::info_of(function.code).arity == 2;
  Arguments arguments;
  const auto add = [&](Scalar x, Scalar y) {
    arguments.x.push_back(ir::encode(x, dtype));
    arguments.y.push_back(ir::encode(y, dtype));
  };
  for (const ir::Word x : edge_words(dtype)) {
    for (const ir::Word y : binary ? edge_words(dtype) : Words{0}) {
      add(ir::decode(x, dtype), ir::decode(y, dtype));
    }
  }
  add(function.hardest_f32, 0);
  // The f32 and the f64 that come nearest to a multiple of pi/2.
  add(std::ldexp(16367173, 72), 0);
  add(std::ldexp(6381956970095103, 797), 0);

  if (is_half(dtype) && !binary) {
    for (ir::Word bits = 0; bits <= 0xffff; ++bits) add(ir::decode(bits, dtype), 0);
    return arguments;
  }
  Sampler sampler(dtype);
  for (int i = 0; i < (full() ? 1 << 20 : 1 << 11); ++i) {
    const double x = sampler.argument();
    // Most random powers are zero or infinite.
    const bool aimed = function.code == OpCode::power && i % 2 == 0;
    add(x, aimed ? sampler.logarithm() / std::log(std::abs(x)) : sampler.argument());
  }
  return arguments;
}

void check_bound(const Function& function, DType dtype) {
  const ir::OpInfo& op = ir::info_of(function.code);
  const Arguments arguments = arguments_for(function, dtype);
  const Tensor x = upload_words(arguments.x, dtype);
  const Words results =
      read_words(op.arity == 1 ? run_op(op.code, x) : run_op(op.code, x, upload_words(arguments.y, dtype)));
  const auto value = [&](ir::Word word) { return ir::decode(word, dtype).as<double>(); };
  double worst = 0;
  std::size_t worst_at = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Real exact = function.exact(value(arguments.x[i]), value(arguments.y[i]));
    const double error = error_in_ulp(value(results[i]), exact, precision_of(dtype));
    if (error > worst) std::tie(worst, worst_at) = std::pair(error, i);
  }
  const std::string second = op.arity == 1 ? "" : ", " + describe(arguments.y[worst_at], dtype);
  INFO(fmt::format("{} {}: {:.3f} ULP at {}{}", op.name, name_of(dtype), worst,
                   describe(arguments.x[worst_at], dtype), second));
  CHECK(worst <= (is_half(dtype) ? half_bound : function.bound));
}

}  // namespace

TEST_CASE("every transcendental op has an error bound", "[accuracy]") {
  for (const ir::OpInfo& op : ir::op_table) {
    CAPTURE(op.name);
    if (op.is_transcendental()) CHECK(std::ranges::count(functions, op.code, &Function::code) == 1);
  }
}

TEST_CASE("transcendental ops stay within their error bounds", "[device][accuracy]") {
  for (const Function& function : functions) {
    for (const DType dtype : all_dtypes) {
      if (is_float(dtype) && (full() || !is_half(dtype))) check_bound(function, dtype);
    }
  }
}

TEST_CASE("a logarithm is exact at the powers of its base", "[device][accuracy]") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    const auto [digits, largest] = precision_of(dtype);
    const auto check_powers = [&](OpCode code, double base, int first, int last) {
      std::vector<Scalar> powers;
      std::vector<Scalar> exponents;
      for (int exponent = first; exponent <= last; ++exponent) {
        powers.emplace_back(std::pow(base, exponent));
        exponents.emplace_back(exponent);
      }
      check_elements(run_op(code, vector_of(dtype, powers)), exponents);
    };
    check_powers(OpCode::log2, 2, 2 - largest - digits, largest);
    check_powers(OpCode::log10, 10, 1 - (largest * 3 / 10), largest * 3 / 10);
  }
}

TEST_CASE("transcendental ops reach their limits exactly, and never pass them", "[device][accuracy]") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Tensor zeros = vector_of(dtype, {0.0, -0.0});
    for (const OpCode code : {OpCode::exp, OpCode::cos, OpCode::cosh}) {
      check_elements(run_op(code, zeros), {1, 1});
    }
    const Tensor far = vector_of(dtype, {-infinity, -1000, 1000, infinity});
    for (const OpCode code : {OpCode::tanh, OpCode::erf}) check_elements(run_op(code, far), {-1, -1, 1, 1});
    check_elements(run_op(OpCode::exp, far), {0, 0, infinity, infinity});
    check_elements(run_op(OpCode::expm1, far), {-1, -1, infinity, infinity});

    std::vector<Scalar> sweep;
    for (int step = 0; step < 1024; ++step) sweep.emplace_back(step * std::numbers::pi / 128);
    for (const OpCode code : {OpCode::sin, OpCode::cos, OpCode::tanh, OpCode::erf}) {
      CAPTURE(ir::info_of(code).name, name_of(dtype));
      CHECK(std::ranges::max(to_doubles(run_op(code, vector_of(dtype, sweep)).read())) == 1);
    }
  }
}

}  // namespace frit::test
