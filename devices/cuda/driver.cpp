#include "devices/cuda/driver.h"

#include <bit>

template <>
void frit::check_status(CUresult status, const char* call) {
  devices::driver_api::throw_unless_done<devices::cuda::Driver>(status, call);
}

namespace frit::devices::cuda {

CUcontext Driver::retain_context(int device) const {
  CUcontext context = nullptr;
  retain_primary(&context, device);
  return context;
}

CUresult Driver::leave(ThreadState /*before*/) const {
  CUcontext popped = nullptr;
  return pop_context.attempt(&popped);
}

CUmodule Driver::load_module(const std::string& ptx) const {
  std::array<char, 4096> log{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), std::bit_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  try {
    load_data(&module, ptx.c_str(), options.size(), options.data(), values.data());
  } catch (const DeviceError& error) {
    if (log[0] == '\0') throw;
    fail<DeviceError>("{}\n{}", error.what(), log.data());
  }
  return module;
}

CUfunction Driver::find_function(CUmodule module, const std::string& entry, int shared_bytes) const {
  CUfunction function = nullptr;
  get_function(&function, module, entry.c_str());
  if (shared_bytes > 0) {
    set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes);
  }
  return function;
}

CUDA_KERNEL_NODE_PARAMS Driver::kernel_node(CUfunction function, const driver_api::LaunchShape& shape,
                                            void** parameters) {
  return {.func = function,
          .gridDimX = shape.grid_width,
          .gridDimY = shape.grid_height,
          .gridDimZ = 1,
          .blockDimX = shape.threads,
          .blockDimY = 1,
          .blockDimZ = 1,
          .sharedMemBytes = shape.shared_bytes,
          .kernelParams = parameters};
}

}  // namespace frit::devices::cuda
