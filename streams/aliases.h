#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>

namespace frit::detail {
struct Storage;
}

namespace frit::streams {

/// The address ranges of a device's pinned storages. A host may adopt one buffer through many handles, or
/// adopt what it has resolved, and storages that overlap are then aliases of each other: to touch one is to
/// touch them all. Thread-safe.
class Aliases {
 public:
  /// Notes where a pinned storage lies, and sets `may_have_alias` on both sides of any overlap.
  void add(detail::Storage& storage, const void* data);
  void remove(detail::Storage& storage);

  /// Calls `test` on the storage's aliases until it returns true, and returns whether it did. None of them is
  /// recycled meanwhile, and `test` must take no lock.
  bool any_of(const detail::Storage& storage, const std::function<bool(detail::Storage&)>& test) const;

 private:
  bool any_overlapping(const detail::Storage& storage,
                       const std::function<bool(detail::Storage&)>& test) const;

  mutable std::mutex mutex_;
  std::multimap<std::uintptr_t, detail::Storage*> by_address_;
  std::multiset<std::uintptr_t> lengths_;  ///< The longest bounds how far back a search must start.
};

}  // namespace frit::streams
