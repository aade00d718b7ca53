#pragma once

#include <span>
#include <string>
#include <vector>

#include <frit/scalar.h>

namespace frit::ops {

/// The elements of an array of that dtype, all equally wide, in NumPy's notation.
std::vector<std::string> column_texts(std::span<const Scalar> values, DType dtype, int precision);

/// An element on its own, as NumPy prints an array of rank 0.
std::string lone_text(Scalar value, DType dtype);

}  // namespace frit::ops
