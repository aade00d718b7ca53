#pragma once

#include <span>

#include "fusion/traits.h"

// What a device's BLAS library takes: large, plain products of matrices, with a bias, a rounding and a ReLU.
// Nothing else fuses into such a kernel, so any other product is better left to a generated one.

namespace frit::fusion {

/// For a product that is tiled.
bool library_takes(const Node& product, const ir::Target& target);

/// Gives each product that `is_for_library` the nodes that go with it.
void mark_library_calls(const Dataflow& flow, std::span<Traits> traits);

}  // namespace frit::fusion
