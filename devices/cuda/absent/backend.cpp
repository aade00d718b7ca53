// Takes the place of the CUDA back end in a build that has no CUDA headers.

#include "devices/cuda/backend.h"

#include "support/error.h"

namespace frit::devices {
namespace {

[[noreturn]] void refuse() { fail<DeviceError>("this build of Frit was made without the CUDA headers"); }

}  // namespace

const BackendFactory cuda_factory = {.count_devices = []() -> int { refuse(); },
                                     .open = [](int /*index*/) -> std::unique_ptr<Backend> { refuse(); }};

}  // namespace frit::devices
