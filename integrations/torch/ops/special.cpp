#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>

#include "support.h"
#include "tables.h"

// The special functions that `torch.distributions` and the initialisers need. Each takes as many terms as its
// dtype can tell apart.

namespace torch_frit::ops {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;

bool is_double(const Tensor& x) { return x.dtype() == DType::f64; }

/// In the tail, `1 - erf(x)` would cancel. There, this is the even part of Laplace's continued fraction.
Tensor complementary_erf(const Tensor& x) {
  const double tail = is_double(x) ? 2 : 1.25;
  // It is kept as a quotient, which takes one division. Past the limit, the result is 0 and the two would
  // overflow.
  const double limit = is_double(x) ? 30 : 10.5;
  const Tensor base = (2 * square(x)) + 1;
  Tensor above = base;
  Tensor below = ones({}, x.dtype(), x.device());
  for (int k = is_double(x) ? 28 : 14; k > 0; --k) {
    Tensor next = ((base + (4 * (k - 1))) * above) - (2 * k * ((2 * k) - 1) * below);
    below = std::exchange(above, std::move(next));
  }
  const Tensor small = exp(-square(x)) * ((2 * inv_sqrtpi) * x * (below / above));
  return where(x > limit, 0, where(x > tail, small, 1 - erf(x)));
}

/// The highest power comes first.
Tensor polynomial(const Tensor& x, std::span<const double> coefficients) {
  Tensor total = (x * coefficients[0]) + coefficients[1];
  for (const double coefficient : coefficients.subspan(2)) total = (total * x) + coefficient;
  return total;
}

/// `erfinv(y) / y` is smooth in `w = -log(1 - y^2)`, and far out nearly linear in its root. These interpolate
/// it at Chebyshev's nodes to 5e-8: for `w` in [0, 4], and for the root in [2, 6.1], which is as far as f64
/// goes. That takes a step of Halley's method too.
Tensor inverse_erf(const Tensor& signed_y) {
  static constexpr std::array middle = {6.5816087e-08,  2.15595568e-07, -4.86393151e-06,
                                        7.87219342e-06, 0.000215925717, -0.00169246503,
                                        -0.00196813988, 0.249768163,    1.37721521};
  static constexpr std::array tail = {4.19045362e-08, 8.8965917e-10,   -9.70733465e-07, 1.32693053e-06,
                                      5.38071081e-06, -1.4333863e-05,  1.05880019e-05,  -1.32717309e-05,
                                      4.93208106e-05, -0.000114140687, 0.000291975488,  -0.000803122631,
                                      0.00113433463,  1.00961237,      3.8902615};
  const Tensor y = abs(signed_y);
  const Tensor w = -log((1 - y) * (1 + y));
  Tensor x = y * where(w < 4, polynomial(w - 2, middle), polynomial(sqrt(w) - 4.05, tail));
  if (is_double(y)) {
    const Tensor excess = where(y < 0.5, erf(x) - y, (1 - y) - complementary_erf(x));
    x = x - (excess / ((exp(-square(x)) * (2 * inv_sqrtpi)) + (x * excess)));
  }
  return where(y == 1, infinity, x) * sign(signed_y);
}

/// The gamma functions are reflected to positive arguments, and shifted up until Stirling's series holds.
struct Stirling {
  static constexpr int shift = 9;

  explicit Stirling(const Tensor& x) : positive(where(x < 0, 1 - x, x)), is_small(positive < shift) {}

  Tensor shifted() const { return where(is_small, positive + shift, positive); }

  /// The sum of `B(2k) / divisor(2k) / shifted^(2k - 2)`, where `B` are the Bernoulli numbers.
  Tensor series(int (*divisor)(int)) const {
    constexpr std::array bernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                      5.0 / 66, -691.0 / 2730, 7.0 / 6};
    const Tensor step = reciprocal(square(shifted()));
    Tensor total = zeros({}, step.dtype(), step.device());
    for (int k = is_double(step) ? 7 : 3; k > 0; --k)
      total = (total * step) + (bernoulli[k - 1] / divisor(2 * k));
    return total;
  }

  Tensor positive;
  Tensor is_small;
};

Tensor log_gamma(const Tensor& x) {
  const Stirling stirling(x);
  const Tensor z = stirling.shifted();
  Tensor product = stirling.positive;
  for (int i = 1; i < Stirling::shift; ++i) product = product * (stirling.positive + i);
  const Tensor of_shifted = ((z - 0.5) * (log(z) - 1)) + ((std::log(2 * pi) - 1) / 2) +
                            (stirling.series([](int n) { return n * (n - 1); }) / z);
  const Tensor of_positive = of_shifted - where(stirling.is_small, log(product), 0);
  const Tensor reflected = log(pi / abs(sin((x - round(x)) * pi))) - of_positive;
  return where(isinf(x), infinity, where((x == 1) | (x == 2), 0, where(x < 0, reflected, of_positive)));
}

Tensor digamma(const Tensor& x) {
  const Stirling stirling(x);
  const Tensor z = stirling.shifted();
  Tensor steps = reciprocal(stirling.positive);
  for (int i = 1; i < Stirling::shift; ++i) steps = steps + reciprocal(stirling.positive + i);
  const Tensor of_positive = log(z) - (0.5 / z) - (stirling.series([](int n) { return n; }) / square(z)) -
                             where(stirling.is_small, steps, 0);
  const Tensor turn = x - round(x);
  return where(x < 0, where(turn == 0, not_a_number, of_positive - (pi / tan(turn * pi))), of_positive);
}

}  // namespace

Table special_ops() {
  return {
      pointwise(Typing::real, "erfc", complementary_erf),
      pointwise(Typing::real, "erfinv", inverse_erf),
      pointwise(Typing::real, "lgamma", log_gamma),
      pointwise(Typing::real, "digamma", digamma),
  };
}

}  // namespace torch_frit::ops
