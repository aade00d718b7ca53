#pragma once

#include <random>
#include <span>
#include <string>
#include <vector>

#include "ir/bits.h"
#include "tests/harness/harness.h"

// Tensors of any dtype as lists of bit patterns, for tests of single elements. They use `register_op` alone,
// so that no promotion or composition stands between a test and the op that it names.

namespace frit::test {

using Words = std::vector<ir::Word>;

Words encode_all(std::span<const Scalar> values, DType dtype);

/// A vector on the test device, whose elements lie `stride` apart.
Tensor upload_words(const Words& words, DType dtype, std::int64_t stride = 1);
inline Tensor vector_of(DType dtype, const std::vector<Scalar>& values) {
  return upload_words(encode_all(values, dtype), dtype);
}

Words read_words(const Tensor& tensor);

Tensor run_op(OpCode code, Operand a, Operand b = {}, Operand c = {});
Tensor run_cast(Operand a, DType dtype);

/// The values at which ops on `dtype` tend to go wrong: zeros, ties, limits, subnormals, infinities and NaN.
Words edge_words(DType dtype);

/// Half of them are any bit pattern, and half are of everyday size.
Words random_words(DType dtype, int count, std::mt19937_64& random);

/// The value and its bits.
std::string describe(ir::Word word, DType dtype);

/// Describes the first element that is more than `steps` representable values from the one expected, or is
/// empty. A NaN matches any NaN and nothing else, and signs must agree, even of zeros.
std::string first_difference(const Words& actual, const Words& expected, DType dtype, int steps = 0);

/// Checks every bit of a vector.
void check_elements(const Tensor& actual, const std::vector<Scalar>& expected);

}  // namespace frit::test
