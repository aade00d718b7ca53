#pragma once

#include <cstddef>
#include <memory>

#include <c10/core/Allocator.h>

namespace torch_frit {

/// Of the pinned memory of the current device.
c10::Allocator* pinned_allocator();

/// The same address, which keeps its block from being used again. Null if it is not pinned.
std::shared_ptr<const std::byte> find_pinned(const void* address);

}  // namespace torch_frit
