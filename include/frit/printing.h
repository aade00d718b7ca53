#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

#include <frit/tensor.h>

namespace frit {

/// As those of `numpy.set_printoptions`.
struct PrintOptions {
  int precision = 8;              ///< The most digits after the point.
  std::int64_t threshold = 1000;  ///< With more elements, only the edges of each axis are shown,
  std::int64_t edge_items = 3;    ///< this many at each end.
  int line_width = 75;
};

/// The elements, as NumPy prints an array. It reads those that it shows, and so waits and throws as a read
/// does.
FRIT_API std::string format_values(const Tensor& tensor, const PrintOptions& options = {});

// `format.h` has these for fmt. They are templates, so that a program's own operators go first.

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream, const Tensor& tensor) {
  return stream << format_values(tensor);
}

template <class Traits, class Value>
  requires std::is_same_v<Value, Dims> || std::is_same_v<Value, Device>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream, const Value& value) {
  return stream << frit::to_string(value);
}

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream, DType dtype) {
  return stream << name_of(dtype);
}

}  // namespace frit
