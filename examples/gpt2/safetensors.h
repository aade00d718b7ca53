#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <frit/tensor.h>

#include "examples/gpt2/files.h"

namespace gpt2 {

/// A `.safetensors` file: the length of a JSON header, the header, and then the bytes of the tensors.
class Safetensors {
 public:
  /// Reads the header, and checks that every tensor lies inside the file.
  explicit Safetensors(const Path& path);

  bool contains(const std::string& name) const { return entries_.contains(name); }

  /// A tensor that is stored as f32, f16 or bf16, as f32 on the device. It must have that shape.
  frit::Tensor load(const std::string& name, const frit::Dims& shape, frit::Device device);

 private:
  struct Entry {
    std::string dtype;
    std::vector<std::int64_t> shape;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  std::string read(std::uint64_t offset, std::uint64_t count);

  Path path_;
  std::ifstream file_;
  std::uint64_t data_offset_ = 0;
  std::map<std::string, Entry> entries_;
};

}  // namespace gpt2
