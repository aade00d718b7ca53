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

/// A tensor's elements on the host, in row-major order.
struct HostData {
  DType dtype = DType::f32;
  Dims shape;
  std::vector<std::byte> bytes;

  /// The elements as `T`, which must be the dtype's own type.
  template <Element T>
  std::span<const T> values() const {
    if (dtype_of<T> != dtype) {
      throw InvalidArgument("cannot read " + std::string(name_of(dtype)) + " elements as " +
                            std::string(name_of(dtype_of<T>)) + ": cast the tensor first");
    }
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

}  // namespace frit
