#include "support/shared_library.h"

#include <dlfcn.h>

#include "support/error.h"

namespace frit {

SharedLibrary::SharedLibrary(std::initializer_list<const char*> files) {
  std::string reasons;
  for (const char* file : files) {
    handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    file_ = file;
    if (handle_ != nullptr) return;
    reasons += fmt::format("{}{}", reasons.empty() ? "" : "; ", dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  fail<DeviceError>("{}", reasons);
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail<DeviceError>("{} is too old: it has no {}", file_, symbol);
  return address;
}

}  // namespace frit
