#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace frit {

/// Folds `value` into `seed`.
constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  const std::uint64_t product = (seed ^ value) * 0x9e3779b97f4a7c15ULL;
  return product ^ (product >> 29);
}

/// The bytes of records that have no padding, so that equal records have equal bytes.
template <class T>
  requires std::has_unique_object_representations_v<T>
std::string_view bytes_of(std::span<const T> records) {
  return {reinterpret_cast<const char*>(records.data()), records.size_bytes()};
}

template <class T>
std::uint64_t hash_bytes(std::span<const T> records) {
  return std::hash<std::string_view>()(bytes_of(records));
}

}  // namespace frit
