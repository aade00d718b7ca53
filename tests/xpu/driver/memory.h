#pragma once

#include <cstddef>
#include <functional>

#include "tests/xpu/driver/clock.h"

// Device memory is pages of this process that nobody may touch. A kernel's first read or write of an
// allocation faults, which opens it and tells the driver what the kernel uses.

namespace frit::test_driver {

struct Allocation : Object {
  static constexpr std::string_view name = "allocation";

  std::byte* data = nullptr;  ///< It ends as near to a page that is never opened as its alignment allows.
  std::size_t bytes = 0;
  std::byte* pages = nullptr;
  std::size_t page_bytes = 0;
  Device* device = nullptr;  ///< Null for host memory.
  Clock last_write;
  Clock reads_since;
};

/// The allocation that holds all of the range.
Allocation& allocation_of(const void* start, std::size_t bytes);

void copy(const Moment& moment, void* destination, const void* source, std::size_t bytes);

/// Calls `kernel`, which may use device memory from any thread, and checks each allocation that it uses.
void watch(const Moment& moment, const std::function<void()>& kernel);

}  // namespace frit::test_driver
