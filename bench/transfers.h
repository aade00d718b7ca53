#pragma once

#include <string>
#include <vector>

#include "bench/measure.h"

namespace frit::bench {

struct TransferTime {
  std::string name;
  double median_ms;
};

/// Times `memcpy` of 64 MiB, which comes first, and each way of moving as much between the host and the
/// device. Throws if a byte arrives changed.
std::vector<TransferTime> time_transfers(Device device, bool small, const Schedule& schedule);

}  // namespace frit::bench
