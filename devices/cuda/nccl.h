#pragma once

#include <memory>
#include <span>

#include "devices/communicator.h"

namespace frit::devices {

/// Joins the communicator of `size` ranks that `id` names, with CUDA devices as the ranks from `first_rank`
/// on. Throws `DeviceError`. NCCL keeps state in the calling thread, which should go on to make the other
/// calls.
std::unique_ptr<Communicator> connect_with_nccl(const NcclId& id, std::span<Backend* const> devices,
                                                int first_rank, int size, Deadline deadline);

}  // namespace frit::devices
