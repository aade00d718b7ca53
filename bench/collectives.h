#pragma once

#include <string_view>
#include <vector>

#include "bench/measure.h"

namespace frit::bench {

/// Medians for the all-reduces of some CPU tensors.
struct AllReduceTimes {
  std::string_view name;
  int ranks;
  std::int64_t calls;  ///< That Frit made for them.
  double frit_ms;
  double mpi_ms;
  double mpi_in_place_ms;
};

/// Unless a launcher started this process, replaces it with `mpirun` for two of the same.
void ensure_two_processes(char** argv);

/// Times Frit beside bare `MPI_Allreduce` calls. Only rank 0 gets the figures. Throws if a sum is wrong.
std::vector<AllReduceTimes> time_all_reduces(Device device, bool small, const Schedule& schedule);

}  // namespace frit::bench
