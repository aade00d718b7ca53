#pragma once

#include <cstdint>

namespace torch_frit {

/// The second half of the id of a pool that no graph has yet. The first is 0.
std::int64_t new_pool_number();

}  // namespace torch_frit
