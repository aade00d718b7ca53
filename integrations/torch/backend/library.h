#pragma once

#include <deque>

#include <torch/library.h>

namespace torch_frit {

/// Takes kernels for one dispatch key. It is never destroyed, since that would withdraw them while other
/// threads may still run ops.
inline torch::Library& new_library(const char* scope, c10::DispatchKey key) {
  static auto* const libraries = new std::deque<torch::Library>;
  return libraries->emplace_back(torch::Library::IMPL, scope, key, __FILE__, __LINE__);
}

}  // namespace torch_frit
