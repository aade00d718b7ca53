#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "devices/allocator.h"

namespace frit::devices::cpu {

/// Host memory, in huge pages where a block is large enough.
class HostMemory : public MemorySource {
 public:
  void* reserve(std::int64_t bytes) override;
  void unreserve(void* data, std::int64_t bytes) noexcept override;
};

/// For those that lie wholly within fresh memory, whose page faults would otherwise take longer than filling
/// it.
void prefer_huge_pages(std::span<std::byte> memory);

/// At least `bytes` of this thread's own memory, aligned to a cache line and valid until its next call.
std::byte* thread_scratch(std::int64_t bytes);

}  // namespace frit::devices::cpu
