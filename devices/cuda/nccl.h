#pragma once

#include <array>
#include <memory>
#include <span>

#include "devices/communicator.h"

namespace frit::devices {

/// Joins the communicator of `size` ranks that `id` names, with CUDA devices as the ranks from `first_rank`
/// on. Throws `DeviceError`. NCCL keeps state in the calling thread, which should go on to make the other
/// calls.
///
/// `between_hosts` carries the messages and the exchanges, if the ranks have one. Otherwise the latter are
/// kernels, which spin until the last rank comes, and which the loading of any other kernel may wait for.
std::unique_ptr<Communicator> connect_with_nccl(const NcclId& id, std::span<Backend* const> devices,
                                                int first_rank, int size, Deadline deadline,
                                                std::unique_ptr<Communicator> between_hosts = nullptr);

/// The same for the same CUDA card, in any process. NCCL refuses two ranks on one.
using CardId = std::array<std::byte, 16>;
CardId card_of(Backend& device);

}  // namespace frit::devices
