#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace frit::test_driver {

/// Ends the process. An error code could be swallowed, as in a destructor, and a real driver would give none.
template <class... Arguments>
[[noreturn]] void misuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fmt::print(stderr, "Level Zero misuse: {}\n", fmt::format(format, std::forward<Arguments>(arguments)...));
  std::abort();
}

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds) misuse(format, std::forward<Arguments>(arguments)...);
}

/// The variable `FRIT_TEST_XPU_<name>`; empty if it is not set.
inline std::string setting(const char* name) {
  const char* text = std::getenv(fmt::format("FRIT_TEST_XPU_{}", name).c_str());
  return text != nullptr ? text : "";
}

inline std::uint64_t number(const char* name, std::uint64_t otherwise) {
  return setting(name).empty() ? otherwise : std::stoull(setting(name));
}

/// The device that the driver stands for. Its limits are the least that Frit accepts, and its grid is narrow
/// so that small tensors fold it.
struct Model {
  static constexpr std::uint32_t max_grid_width = 61;
  static constexpr std::uint32_t max_grid_height = 1U << 24;
  static constexpr std::uint32_t local_bytes = 48 << 10;
  static constexpr std::uint64_t memory_bytes = std::uint64_t{12} << 30;
  /// Group 0 only copies.
  static constexpr std::uint32_t compute_group = 1;
  static constexpr std::chrono::nanoseconds tick{80};
  static constexpr std::uint32_t timer_bits = 36;
  static constexpr std::uint32_t compute_engines = 3;

  std::uint64_t devices = number("DEVICES", 1);
  std::uint32_t max_group_size = number("GROUP_SIZE", 512);
  bool has_f64 = setting("NO_F64").empty();  ///< And atomics of 64 bits.
  bool has_subnormals = setting("NO_SUBNORMALS").empty();
  bool can_relax_allocation_limit = setting("MAX_ALLOCATION").empty();
  std::uint64_t max_allocation = number("MAX_ALLOCATION", 1U << 30);
};

inline const Model& model() {
  static const Model chosen;
  return chosen;
}

}  // namespace frit::test_driver
