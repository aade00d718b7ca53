#include "streams/aliases.h"

#include <algorithm>

#include "streams/storage.h"

namespace frit::streams {

void Aliases::add(Storage& storage, const void* data) {
  const std::scoped_lock lock(mutex_);
  if (storage.address != 0 || storage.bytes == 0) return;
  lengths_.insert(storage.bytes);
  by_address_.emplace(reinterpret_cast<std::uintptr_t>(data), &storage);
  storage.address = reinterpret_cast<std::uintptr_t>(data);
  any_overlapping(storage, [&](Storage& alias) {
    alias.may_have_alias = true;
    storage.may_have_alias = true;
    return false;
  });
}

void Aliases::remove(Storage& storage) {
  const std::scoped_lock lock(mutex_);
  if (storage.address == 0) return;
  auto place = by_address_.lower_bound(std::exchange(storage.address, 0));
  while (place->second != &storage) ++place;
  by_address_.erase(place);
  lengths_.erase(lengths_.find(storage.bytes));
  storage.may_have_alias = false;
}

bool Aliases::any_of(const Storage& storage, const std::function<bool(Storage&)>& test) const {
  const std::scoped_lock lock(mutex_);
  return storage.address != 0 && any_overlapping(storage, test);
}

bool Aliases::any_overlapping(const Storage& storage, const std::function<bool(Storage&)>& test) const {
  const std::uintptr_t earliest = storage.address - std::min(storage.address, *lengths_.rbegin());
  return std::any_of(by_address_.lower_bound(earliest),
                     by_address_.lower_bound(storage.address + storage.bytes), [&](const auto& entry) {
                       Storage& other = *entry.second;
                       return &other != &storage && other.address + other.bytes > storage.address &&
                              test(other);
                     });
}

}  // namespace frit::streams
