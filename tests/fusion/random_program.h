#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <frit/host_data.h>

namespace frit::test {

struct ProgramOptions {
  std::uint64_t seed = 0;
  /// The sizes that shapes are made of. Other sizes with the same seed mostly give the same ops.
  std::array<std::int64_t, 3> sizes = {2, 3, 4};
  int steps = 24;
  int streams = 1;
};

/// Runs a program of random primitives, views, in-place writes, drops, flushes and reads on the test's
/// device, and returns all that it read. Sums and transcendentals get small whole numbers, and the latter are
/// rounded to a coarse grid, so that every correct run gives the same values.
std::vector<HostData> run_random_program(const ProgramOptions& options);

}  // namespace frit::test
