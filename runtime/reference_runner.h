#pragma once

#include <vector>

#include "devices/backend.h"
#include "ir/reference.h"
#include "runtime/faults.h"

namespace frit::runtime {

/// Copies of the storages that a window's ops touch. One with no memory reads as zeros.
std::vector<ir::HostStorage> download_slots(const ir::Window& window, Slots slots, devices::Backend& backend,
                                            devices::Rail rail);

/// Runs a window on the reference interpreter. If it throws, no storage has changed.
Failures run_on_reference(const ir::Window& window, Slots slots, devices::Backend& backend,
                          devices::Rail rail);

}  // namespace frit::runtime
