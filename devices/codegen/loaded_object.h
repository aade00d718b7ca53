#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace frit::codegen {

/// An object file for the host, linked into this process until it is destroyed.
class LoadedObject {
 public:
  /// Throws `DeviceError`.
  explicit LoadedObject(const std::string& object);
  ~LoadedObject();
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;

  template <class Function>
  Function* find(std::string_view name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  struct State;

  void* address_of(std::string_view name) const;

  std::unique_ptr<State> state_;
};

}  // namespace frit::codegen
