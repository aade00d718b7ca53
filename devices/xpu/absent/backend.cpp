// Takes the place of the XPU back end in a build that has no Level Zero headers.

#include "devices/backend.h"

#include "support/error.h"

namespace frit::devices {

extern const BackendFactory xpu_factory = {
    .name = "xpu", .count_devices = []() -> int {
      fail<DeviceError>("this build of Frit was made without the Level Zero headers");
    }};

}  // namespace frit::devices
