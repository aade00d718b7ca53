#pragma once

#include "bench/stress/stress.h"

namespace frit::bench::stress {

/// Runs, and prints the totals: as a table that grows with the run, or as JSON at its end. Throws `Error` if
/// there was a problem. On a hang it ends the process.
void run_and_print(const Options& options, bool json);

}  // namespace frit::bench::stress
