#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include <frit/stream.h>
#include <frit/tensor.h>

namespace frit::trials {

/// Random primitives, views, in-place writes, drops and flushes. Sums and transcendentals get small whole
/// numbers, and the latter are rounded to a coarse grid, so that every correct run gives the same values.
struct RandomProgram {
  /// Gives a tensor that the program may overwrite, with values that depend on the arguments alone. Floats
  /// must be multiples of 1/64 in (-2, 2).
  using Input = std::function<Tensor(const Dims& shape, DType dtype, int seed)>;
  /// Takes a result. The program may overwrite it as soon as the call returns.
  using Output = std::function<void(const Tensor&)>;

  std::uint64_t seed = 0;
  /// The sizes that shapes are made of. Other sizes with the same seed mostly give the same ops.
  std::array<std::int64_t, 3> sizes = {2, 3, 4};
  int steps = 24;

  /// Registers the ops on the device of the inputs, and moves among the streams, which change no result.
  void queue(const Input& input, const Output& output,
             const std::vector<Stream>& streams = {Stream::current()}) const;
};

/// Whether two runs gave the same result. The sign of a zero and the payload of a NaN do not count.
bool are_same(const HostData& a, const HostData& b);

}  // namespace frit::trials
