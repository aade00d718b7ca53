// Takes the place of the CUDA back end in a build that has no CUDA headers.

#include "devices/backend.h"

#include "devices/cuda/nccl.h"
#include "support/error.h"

namespace frit::devices {
namespace {

[[noreturn]] void refuse() { fail<DeviceError>("this build of Frit was made without the CUDA headers"); }

}  // namespace

extern const BackendFactory cuda_factory = {.name = "cuda", .count_devices = []() -> int { refuse(); }};

std::unique_ptr<Communicator> connect_with_nccl(const NcclId& /*id*/, std::span<Backend* const> /*devices*/,
                                                int /*first_rank*/, int /*size*/, Deadline /*deadline*/,
                                                std::unique_ptr<Communicator> /*between_hosts*/) {
  refuse();
}

CardId card_of(Backend& /*device*/) { refuse(); }

}  // namespace frit::devices

frit::NcclId frit::create_nccl_id() { devices::refuse(); }
