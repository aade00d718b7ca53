#include <cmath>
#include <numbers>

#include <frit/random.h>

#include "ops/primitives.h"

namespace frit {
namespace {

using ops::rounded;

/// 64 bits for each element. The last `round` of a draw, 0, advances the generator. The others take their
/// bits from positions that no tensor reaches.
Tensor draw_bits(Generator& generator, const Dims& shape, Device device, std::uint64_t round = 0) {
  Tensor positions = ops::iota(shape, DType::u64, device);
  if (round != 0) positions = positions | (round << 56);
  Tensor bits = ops::submit(
      positions, {.code = OpCode::philox, .inputs = {positions, generator.counter, generator.seed}});
  detail::note_draw(generator, bits, round == 0);
  if (round == 0) ++generator.counter;
  return bits;
}

/// The top `count` bits as a fraction. They go through a signed integer, which vector units convert best.
Tensor fraction(const Tensor& bits, int count, DType dtype) {
  const Tensor whole = cast(bits >> (64 - count), count < 32 ? DType::i32 : DType::i64);
  return cast(whole, dtype) * std::ldexp(1.0, -count);
}

int significand_bits(DType dtype) {
  switch (dtype) {
    case DType::bf16: return 8;
    case DType::f16: return 11;
    case DType::f32: return 24;
    default: return 53;
  }
}

void require_float(std::string_view name, DType dtype) {
  if (!is_float(dtype)) fail("{}: it needs a floating-point dtype, not {}", name, name_of(dtype));
}

}  // namespace

Tensor uniform(Generator& generator, const Dims& shape, DType dtype, Device device) {
  require_float("uniform", dtype);
  const Tensor bits = draw_bits(generator, shape, device);
  return rounded(fraction(bits, significand_bits(dtype), ops::working_dtype(dtype)), dtype);
}

Tensor normal(Generator& generator, const Dims& shape, DType dtype, Device device) {
  require_float("normal", dtype);
  // The Box-Muller transform of two fractions. For f32, one word has enough bits for both.
  const DType working = ops::working_dtype(dtype);
  const int count = working == DType::f64 ? 53 : 31;
  Tensor second = working == DType::f64 ? draw_bits(generator, shape, device, 1) : Tensor();
  const Tensor first = draw_bits(generator, shape, device);
  if (!second.defined()) second = first << 32;
  const Tensor radius = sqrt(-2 * log(fraction(first, count, working) + std::ldexp(1.0, -count)));
  return rounded(radius * cos(fraction(second, count, working) * (2 * std::numbers::pi)), dtype);
}

Tensor bernoulli(Generator& generator, const Dims& shape, double probability, Device device) {
  if (!(probability >= 0 && probability <= 1)) fail("bernoulli: {} is not a probability", probability);
  return (draw_bits(generator, shape, device) >> 1) < static_cast<std::uint64_t>(std::ldexp(probability, 63));
}

Tensor bernoulli(Generator& generator, const Tensor& probabilities) {
  ops::require_defined("bernoulli", probabilities);
  const DType dtype = ops::working_dtype(probabilities.dtype());
  return uniform(generator, probabilities.shape(), dtype, probabilities.device()) < probabilities;
}

Tensor random_integers(Generator& generator, const Dims& shape, std::int64_t low, std::int64_t high,
                       DType dtype, Device device) {
  if (low >= high) fail("random_integers: the range [{}, {}) is empty", low, high);
  if (is_float(dtype) || !ops::holds(dtype, low) || !ops::holds(dtype, high - 1)) {
    fail("random_integers: {} is not an integer dtype that holds [{}, {})", name_of(dtype), low, high);
  }
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  return rounded(fmod(draw_bits(generator, shape, device), count) + low, dtype);
}

}  // namespace frit
