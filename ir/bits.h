#pragma once

#include <cstdint>

#include <frit/dtype.h>
#include <frit/operation_ir.h>
#include <frit/scalar.h>

// One element on the host, as the bits that it has in memory.

namespace frit::ir {

/// An element's bytes, zero-extended. Also the unit of kernel arguments.
using Word = std::uint64_t;

/// Converts as `cast` does. Floats round to nearest even, once. Integers wrap. A float becomes an integer by
/// rounding towards zero and saturating, and NaN becomes 0. Anything but zero is true.
Word encode(Scalar value, DType dtype);

/// The exact value of an element.
Scalar decode(Word bits, DType dtype);

/// The value that `combiner` (add, multiply, minimum or maximum) folds from.
Word identity_of(OpCode combiner, DType dtype);

}  // namespace frit::ir
