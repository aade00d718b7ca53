#include "complex_math.h"

#include "support.h"

namespace torch_frit::ops {

Complex complex_like(const Tensor& model, ComplexNumber number) {
  return {full_like(model, number.real()), full_like(model, number.imag())};
}

Complex operator+(const Complex& a, const Complex& b) { return {a.real + b.real, a.imag + b.imag}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.real - b.real, a.imag - b.imag}; }

Complex operator*(const Complex& a, const Complex& b) {
  return bilinear(a, b, [](const Tensor& x, const Tensor& y) { return x * y; });
}

// Smith's method: the divisor's shorter part is taken relative to its longer one, so no square overflows.
Complex operator/(const Complex& a, const Complex& b) {
  const Tensor is_flat = abs(b.real) >= abs(b.imag);
  const Tensor longer = where(is_flat, b.real, b.imag);
  const Tensor shorter = where(is_flat, b.imag, b.real);
  const Tensor ratio = shorter / longer;
  const Tensor scale = reciprocal(longer + (shorter * ratio));
  const Complex turned = choose(is_flat, {a.real + (a.imag * ratio), a.imag - (a.real * ratio)},
                                {(a.real * ratio) + a.imag, (a.imag * ratio) - a.real});
  return choose(is_nonzero(b), both(turned, [&](const Tensor& part) { return part * scale; }),
                both(a, [&](const Tensor& part) { return part / abs(b.real); }));
}

Complex scaled(const Complex& z, ComplexNumber factor) {
  if (factor == 1.0) return z;
  if (factor.imag() == 0) return both(z, [&](const Tensor& part) { return part * factor.real(); });
  return z * complex_like(z.real, factor);
}

Complex choose(const Tensor& condition, const Complex& a, const Complex& b) {
  return {where(condition, a.real, b.real), where(condition, a.imag, b.imag)};
}

Complex conjugate(const Complex& z) { return {z.real, -z.imag}; }
Complex inverse(const Complex& z) { return complex_like(z.real, 1) / z; }
Tensor modulus(const Complex& z) { return hypotenuse(z.real, z.imag); }
Tensor is_nonzero(const Complex& z) { return (z.real != 0) | (z.imag != 0); }

Complex exponential(const Complex& z) {
  const Tensor length = exp(z.real);
  const Complex turned = {length * cos(z.imag), where(z.imag == 0, z.imag, length * sin(z.imag))};
  return choose((z.real == -infinity) & ~isfinite(z.imag), complex_like(length, 0), turned);
}

Complex logarithm(const Complex& z) {
  const Tensor longer = maximum(abs(z.real), abs(z.imag));
  const Tensor shorter = minimum(abs(z.real), abs(z.imag));
  // Near the unit circle, the modulus would round most of its logarithm away.
  const Tensor near_one = log1p(((longer - 1) * (longer + 1)) + square(shorter)) * 0.5;
  return {where((longer > 0.5) & (longer < 2), near_one, log(modulus(z))), atan2(z.imag, z.real)};
}

Complex exponential_minus_one(const Complex& z) {
  return {(expm1(z.real) * cos(z.imag)) - (square(sin(z.imag * 0.5)) * 2), exponential(z).imag};
}

Complex logarithm_of_one_plus(const Complex& z) {
  const Complex plain = logarithm({z.real + 1, z.imag});
  return {where(modulus(z) < 0.5, log1p((z.real * (z.real + 2)) + square(z.imag)) * 0.5, plain.real),
          plain.imag};
}

Complex hyperbolic_sine(const Complex& z) {
  return {sinh(z.real) * cos(z.imag), where(z.imag == 0, z.imag, cosh(z.real) * sin(z.imag))};
}

Complex hyperbolic_cosine(const Complex& z) {
  return {cosh(z.real) * cos(z.imag), where(z.imag == 0, 0, sinh(z.real) * sin(z.imag))};
}

// Divided through by the square of the hyperbolic cosine, so that nothing overflows.
Complex hyperbolic_tangent(const Complex& z) {
  const Tensor along = tanh(z.real);
  const Tensor across = tan(z.imag);
  const Tensor divisor = 1 + square(along * across);
  return {along * (1 + square(across)) / divisor, across / square(cosh(z.real)) / divisor};
}

Complex square_root(const Complex& z) {
  const Tensor longer = sqrt((abs(z.real) * 0.5) + (modulus(z) * 0.5));
  const Tensor shorter = where(isinf(z.imag), infinity, where(longer == 0, 0, abs(z.imag) / (longer * 2)));
  const Tensor height = where(z.real < 0, longer, shorter);
  return {where(z.real < 0, shorter, longer), where(sign_bit(z.imag), -height, height)};
}

Complex power(const Complex& base, const Complex& exponent) {
  return exponential(exponent * logarithm(base));
}

}  // namespace torch_frit::ops
