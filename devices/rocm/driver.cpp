#include "devices/rocm/driver.h"

template <>
void frit::check_status(hipError_t status, const char* call) {
  devices::driver_api::throw_unless_done<devices::rocm::Driver>(status, call);
}

namespace frit::devices::rocm {

hipError_t Driver::enter(int device, ThreadState& before) const {
  before.had_failed = peek_at_failure.attempt() != success;
  const Status status = get_device.attempt(&before.device);
  return status == success ? set_device.attempt(device) : status;
}

hipError_t Driver::leave(ThreadState before) const {
  if (!before.had_failed) static_cast<void>(take_failure.attempt());
  return set_device.attempt(before.device);
}

// Kernels of any device may write there, and the host reads it while later ones run.
hipError_t Driver::allocate_pinned(void** data, std::size_t bytes) const {
  return allocate_host.attempt(data, bytes,
                               hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent);
}

hipModule_t Driver::load_module(const std::string& code_object) const {
  hipModule_t module = nullptr;
  load_data(&module, code_object.data());
  return module;
}

// A launch may ask for all the shared memory that there is.
hipFunction_t Driver::find_function(hipModule_t module, const std::string& entry,
                                    int /*shared_bytes*/) const {
  hipFunction_t function = nullptr;
  get_function(&function, module, entry.c_str());
  return function;
}

hipKernelNodeParams Driver::kernel_node(hipFunction_t function, const driver_api::LaunchShape& shape,
                                        void** parameters) {
  return {.blockDim = {shape.threads, 1, 1},
          .func = function,
          .gridDim = {shape.grid_width, shape.grid_height, 1},
          .kernelParams = parameters,
          .sharedMemBytes = shape.shared_bytes};
}

}  // namespace frit::devices::rocm
