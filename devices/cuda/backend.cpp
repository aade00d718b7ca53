#include "devices/driver_api/backend.h"

#include "devices/cuda/blas.h"
#include "devices/cuda/hardware.h"
#include "devices/cuda/queue_of.h"
#include "support/error.h"

namespace frit::devices {
namespace cuda {
namespace {

using CudaBackend = driver_api::DriverBackend<Driver>;

/// Contractions of this many multiply-adds go to cuBLASLt. Smaller ones take about as long as a launch, so
/// they gain more from fusing.
constexpr std::int64_t min_library_work = std::int64_t{1} << 25;

int count_devices() {
  constexpr int oldest_version = 12010;
  int version = 0;
  driver().get_version(&version);
  if (version < oldest_version) {
    fail<DeviceError>("the NVIDIA driver has CUDA {}.{}, and Frit needs 12.1 or later", version / 1000,
                      version % 1000 / 10);
  }
  driver().initialise(0);
  int count = 0;
  driver().count_devices(&count);
  if (count == 0) fail<DeviceError>("the NVIDIA driver reports no device");
  return count;
}

std::unique_ptr<Backend> open(int index) {
  driver().initialise(0);
  CUdevice device = 0;
  driver().get_device(&device, index);
  auto backend = std::make_unique<CudaBackend>(device, inspect(device));
  backend->use_library(std::make_unique<Blas>(backend->queue()), min_library_work);
  return backend;
}

}  // namespace

const Queue& queue_of(Backend& device) { return dynamic_cast<CudaBackend&>(device).queue(); }

}  // namespace cuda

extern const BackendFactory cuda_factory = {
    .name = "cuda", .count_devices = cuda::count_devices, .open = cuda::open};

}  // namespace frit::devices
