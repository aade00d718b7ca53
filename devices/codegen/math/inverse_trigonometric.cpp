// Each function reflects its argument into the range of one odd polynomial, and reflects the angle back.

#include "devices/codegen/math/coefficients.h"
#include "devices/codegen/math/format.h"
#include "devices/codegen/math/transcendental.h"

namespace frit::codegen {
namespace {

/// `count * pi/2 - angle`.
Value right_angles_less(int count, Value angle) {
  const std::span<const double> half_pi = coefficients::half_pi.like(angle);
  return ((count * half_pi[1]) - angle) + (count * half_pi[0]);
}

/// asin|x| up to 1/2. Beyond that, where it gets steep, acos|x| = 2 asin(sqrt((1 - |x|) / 2)).
struct Arc {
  explicit Arc(Value x) : is_acos(abs(x) > 0.5) {
    const Value square = select(is_acos, fma(abs(x), -0.5, 0.5), x * x);
    angle = odd_series(select(is_acos, sqrt(square) * 2, abs(x)), square, coefficients::asin);
  }

  Value is_acos;
  Value angle;
};

/// The angle whose tangent is `ratio`, or where `steep`, whose cotangent is. The ratio is at most 1.
Value acute_angle(Value ratio, Value steep) {
  const Value angle = odd_series(ratio, ratio * ratio, coefficients::atan);
  return select(steep, right_angles_less(1, angle), angle);
}

}  // namespace

Value math::asin(Value x) {
  const Arc arc(x);
  return copy_sign(select(arc.is_acos, right_angles_less(1, arc.angle), arc.angle), x);
}

Value math::acos(Value x) {
  const Arc arc(x);
  const Value outer = select(x < 0, right_angles_less(2, arc.angle), arc.angle);
  return select(arc.is_acos, outer, right_angles_less(1, copy_sign(arc.angle, x)));
}

Value math::atan(Value x) {
  const Value a = abs(x);
  return copy_sign(acute_angle(select(a > 1, 1 / a, a), a > 1), x);
}

Value math::atan2(Value y, Value x) {
  const Value rise = abs(y);
  const Value run = abs(x);
  const Value steep = rise > run;
  const Value ratio = select(steep, run, rise) / select(steep, rise, run);
  // Two zeros and two infinities have an angle, though they have no ratio.
  const Value angle = acute_angle(select(equal(rise, run), convert(rise > 0, x.dtype()), ratio), steep);
  return copy_sign(select(has_sign_bit(x), right_angles_less(2, angle), angle), y);
}

}  // namespace frit::codegen
