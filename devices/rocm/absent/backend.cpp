// Takes the place of the ROCm back end in a build that has no HIP headers.

#include "devices/backend.h"

#include "support/error.h"

namespace frit::devices {

extern const BackendFactory rocm_factory = {
    .name = "rocm", .count_devices = []() -> int {
      fail<DeviceError>("this build of Frit was made without the HIP headers");
    }};

}  // namespace frit::devices
