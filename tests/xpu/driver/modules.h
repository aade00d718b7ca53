#pragma once

#include <optional>

#include "tests/xpu/driver/objects.h"
#include "tests/xpu/driver/opencl.h"

namespace frit::test_driver {

struct Kernel : Object {
  static constexpr std::string_view name = "kernel";

  opencl::Kernel code;
  const Device* device = nullptr;
  std::optional<std::uint64_t> argument;
  std::uint32_t group_size = 0;
  bool may_use_device_memory = false;
};

}  // namespace frit::test_driver
