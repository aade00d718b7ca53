#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <ATen/core/Tensor.h>
#include <frit/introspection.h>
#include <frit/tensor.h>

// Frit as the device `frit` of LibTorch. Everything here may be called from any thread.

struct DLManagedTensor;

namespace torch_frit {

/// Registers the device with torch, once. Call it before the process first runs `backward`, since that is
/// when autograd starts a thread for each device.
FRIT_API void initialize();

/// `frit:0` is the first accelerator, or else the CPU; `FRIT_BACKEND` overrides that. Calls `initialize`.
FRIT_API c10::Device device(c10::DeviceIndex index = 0);

FRIT_API c10::DeviceIndex device_count();

/// The hardware behind a torch device, for Frit's own API, such as `frit::stats` and `frit::allocator_stats`.
FRIT_API frit::Device hardware_of(c10::Device device);

/// Runs what all threads have queued, and waits for it. Throws the first failure among this thread's ops that
/// no read has reported.
FRIT_API void synchronize(c10::Device device);

/// Starts what this thread has queued on every device, and does not wait. Call it after each step of a loop
/// that reads nothing, so that every step fuses as the one before it did.
FRIT_API void mark_iteration();

/// Seeds the default generator of every device.
FRIT_API void manual_seed(std::uint64_t seed);

/// How often each op has been left to the CPU, by its name.
FRIT_API std::map<std::string, std::int64_t> fallback_counts();

/// Computes a tensor and lends its memory out, without a copy. A later write by Frit lands there by the next
/// `synchronize`. Synchronize before writing there from outside, too.
FRIT_API DLManagedTensor* to_dlpack(const at::Tensor& tensor);

/// Takes over memory on the hardware of one of the devices, without a copy.
FRIT_API at::Tensor from_dlpack(DLManagedTensor* source);

}  // namespace torch_frit
