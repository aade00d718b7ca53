#include <numbers>

#include "devices/codegen/math/format.h"
#include "devices/codegen/math/transcendental.h"

namespace frit::codegen {

Value math::exp(Value x) {
  const Format format(x);
  x = at_least(at_most(x, format.pick(89, 710)), format.pick(-104, -746));
  const Value n = fma(x, std::numbers::log2e, format.rounder()) - format.rounder();
  const Value r =
      fma(n, format.pick(1.904654299957768e-9, -2.3190468138462996e-17), fma(n, -std::numbers::ln2, x));
  const int degree = format.pick(7, 13);
  Value sum = x.like(1 / std::tgamma(degree + 1));
  for (int power = degree - 1; power >= 0; --power) sum = fma(sum, r, 1 / std::tgamma(power + 1));
  return ldexp(sum, n);
}

Value math::tanh(Value x) {
  const Value a = at_most(abs(x), 20);
  const Value grown = exp(a + a);
  const Value z = a * a;
  const Value series = a / (1 + (z / (3 + (z / (5 + (z / (7 + (z / (9 + (z / (11 + (z / 13))))))))))));
  return copy_sign(select(a < 0.4, series, (grown - 1) / (grown + 1)), x);
}

}  // namespace frit::codegen
