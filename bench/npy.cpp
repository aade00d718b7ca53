#include "bench/npy.h"

#include <fstream>

#include <fmt/format.h>

namespace frit::bench {

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const HostData data = tensor.read();
  const auto bytes = std::as_bytes(data.values<float>());
  std::string shape;
  for (const std::int64_t size : data.shape) shape += fmt::format("{},", size);
  const std::string fields = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({})}}", shape);

  // The magic, version 1.0, and the length of the rest of the header: 246, which starts the data at 256.
  constexpr std::string_view prefix("\x93NUMPY\x01\x00\xf6\x00", 10);
  std::ofstream file(path, std::ios::binary);
  file << fmt::format("{}{:245}\n", prefix, fields);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  if (!file.flush()) throw Error("cannot write " + path.string());
}

}  // namespace frit::bench
