#pragma once

#include <filesystem>

#include <frit/tensor.h>

namespace frit::bench {

/// Writes an f32 tensor in NumPy's `.npy` format.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace frit::bench
