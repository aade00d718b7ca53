#pragma once

#include <cstdint>

#include <frit/dtype.h>

namespace frit::ir {

/// How memory lies where it does not lie as its views say. To them it is a *planar* array of
/// `[images, channels, area]`, but the elements are *interleaved*, as `[images, area, channels]`.
template <class Count>
struct BasicInterleaving {
  Count channels;
  Count area;
  DType dtype;

  friend bool operator==(const BasicInterleaving&, const BasicInterleaving&) = default;
};

using Interleaving = BasicInterleaving<std::int64_t>;

}  // namespace frit::ir
