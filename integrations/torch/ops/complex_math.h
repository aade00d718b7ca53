#pragma once

#include "lowering.h"

// Complex arithmetic, on the two parts.

namespace torch_frit::ops {

Complex complex_like(const Tensor& model, ComplexNumber number);

/// The same view or function of both parts.
template <class Function>
Complex both(const Complex& z, const Function& function) {
  return {function(z.real), function(z.imag)};
}

/// A product of complex operands, from the same of real ones.
template <class Multiply>
Complex bilinear(const Complex& a, const Complex& b, const Multiply& multiply) {
  return {multiply(a.real, b.real) - multiply(a.imag, b.imag),
          multiply(a.real, b.imag) + multiply(a.imag, b.real)};
}

Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);
Complex operator/(const Complex& a, const Complex& b);

/// A real factor leaves the parts apart, so that an infinite one stays in its own.
Complex scaled(const Complex& z, ComplexNumber factor);

Complex choose(const Tensor& condition, const Complex& a, const Complex& b);
Complex conjugate(const Complex& z);
Complex inverse(const Complex& z);
Tensor modulus(const Complex& z);
Tensor is_nonzero(const Complex& z);

// The principal values.

Complex exponential(const Complex& z);
Complex logarithm(const Complex& z);
Complex exponential_minus_one(const Complex& z);
Complex logarithm_of_one_plus(const Complex& z);
Complex hyperbolic_sine(const Complex& z);
Complex hyperbolic_cosine(const Complex& z);
Complex hyperbolic_tangent(const Complex& z);
Complex square_root(const Complex& z);
Complex power(const Complex& base, const Complex& exponent);

}  // namespace torch_frit::ops
