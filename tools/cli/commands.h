#pragma once

#include <frit/device.h>

#include "bench/workloads.h"

// The subcommands of `frit`. Each prints to stdout.

namespace frit::cli {

/// A workload's ops, kernels and time, unfused and fused.
void show_demo(const bench::Workload& workload, Device device);

/// A workload's kernels, with their ops and costs, as text or as a Graphviz graph.
void show_plans(const bench::Workload& workload, Device device, bool dot);

/// Every device with its properties, and why the other back ends have none.
void show_devices(bool json);

}  // namespace frit::cli
