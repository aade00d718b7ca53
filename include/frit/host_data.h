#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include <frit/dtype.h>
#include <frit/error.h>
#include <frit/layout.h>

namespace frit {

namespace detail {

inline void require_dtype(DType actual, DType wanted) {
  if (actual == wanted) return;
  throw InvalidArgument("cannot read " + std::string(name_of(actual)) + " elements as " +
                        std::string(name_of(wanted)) + ": cast the tensor first");
}

}  // namespace detail

/// A tensor's elements on the host, in row-major order.
struct HostData {
  DType dtype = DType::f32;
  Dims shape;
  std::vector<std::byte> bytes;

  /// The elements as `T`, which must be the dtype's own type.
  template <Element T>
  std::span<const T> values() const {
    detail::require_dtype(dtype, dtype_of<T>);
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

}  // namespace frit
