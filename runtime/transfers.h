#pragma once

#include <cstdint>
#include <span>

#include "devices/backend.h"
#include "streams/storage.h"

// Between the host and the memory of a storage.

namespace frit::runtime {

/// The storage's memory, which is allocated if it has none yet. Null for an empty storage.
void* memory_of(streams::Storage& storage, devices::Allocator& allocator, devices::Rail rail);

// Copies, each behind the work of other rails that it conflicts with.
void upload(devices::Backend& backend, devices::Rail rail, void* block, std::span<const std::byte> source);
void download(devices::Backend& backend, devices::Rail rail, std::span<std::byte> destination,
              const void* block, std::int64_t offset = 0);

}  // namespace frit::runtime
