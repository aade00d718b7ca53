#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "tests/xpu/driver/rules.h"

// Every handle is a number that is never given out twice, so any use of a destroyed object is seen.

namespace frit::test_driver {

using Id = std::uintptr_t;

struct Object {
  virtual ~Object() = default;

  template <class Handle>
  void give_to(Handle* handle) const {
    *handle = reinterpret_cast<Handle>(id);
  }

  /// The context that it belongs to.
  const Object& root() const { return parent != nullptr ? parent->root() : *this; }

  Id id = 0;
  std::string_view kind;
  Object* parent = nullptr;
  int children = 0;
  int queued_uses = 0;
};

/// Like all of the driver's state, it is never destroyed: it is still in use while the process ends.
inline std::map<Id, std::unique_ptr<Object>>& objects() {
  static auto* const all = new std::map<Id, std::unique_ptr<Object>>;
  return *all;
}

inline Id next_id() {
  static Id last = 0;
  return last += 16;
}

template <class T>
T& create(Object* parent) {
  auto made = std::make_unique<T>();
  T& object = *made;
  object.id = next_id();
  object.kind = T::name;
  object.parent = parent;
  if (parent != nullptr) ++parent->children;
  objects().emplace(object.id, std::move(made));
  return object;
}

template <class T>
T& get(const void* handle) {
  const auto found = objects().find(reinterpret_cast<Id>(handle));
  T* object = found != objects().end() ? dynamic_cast<T*>(found->second.get()) : nullptr;
  require(object != nullptr, "this {} does not exist", T::name);
  return *object;
}

inline void require_idle(const Object& object, std::string_view action) {
  require(object.queued_uses == 0, "this {} was {} while queued work uses it", object.kind, action);
}

inline void destroy(const Object& object) {
  require_idle(object, "destroyed");
  require(object.children == 0, "this {} was destroyed before what was made from it", object.kind);
  if (object.parent != nullptr) --object.parent->children;
  objects().erase(Id{object.id});
}

struct Context : Object {
  static constexpr std::string_view name = "context";
};

struct Device : Object {
  static constexpr std::string_view name = "device";
  std::uint64_t bytes_in_use = 0;
};

}  // namespace frit::test_driver
