#pragma once

#include "bench/measure.h"

namespace frit::bench {

struct GraphComparison {
  // One segment of small kernels that cannot fuse.
  Measurement direct;
  Measurement automatic;
  Measurement captured;
  Measurement recorded;
  double error = 0;

  // What several large graphs take beyond their inputs.
  int graph_count = 0;
  std::int64_t separate_pool_bytes = 0;
  std::int64_t shared_pool_bytes = 0;
};

GraphComparison compare_graphs(Device device, bool small, const Schedule& schedule);

}  // namespace frit::bench
