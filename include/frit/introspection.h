#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <frit/device.h>
#include <frit/export.h>

// Everything here may be called from any thread.

namespace frit {

/// The back end that `cpu`, `cuda`, `xpu`, `rocm` or `gpu` (the first accelerator) names. Case matters.
/// Throws `InvalidArgument`, with the names that are valid on this machine, if it is unknown or has no
/// device.
FRIT_API DeviceType validate_backend_name(std::string_view name);

/// Every usable device, CPUs first. Loads the drivers, but starts no client.
FRIT_API std::vector<Device> available_devices();

/// Why a back end has no device; empty if it has one.
FRIT_API std::string unavailable_reason(DeviceType backend);

/// Whether a client of that back end has started. Initialises nothing.
FRIT_API bool has_initialized_client(DeviceType backend);

/// The device's position in `available_devices()`.
FRIT_API int device_ordinal(Device device);

/// Says who maps processes to GPUs: `distributed` (the host program, which names its devices) or `mpi` (Frit,
/// so that `Device::parse` gives a GPU without an index the process's local rank, modulo the number of GPUs).
/// The first claim wins and may be repeated. The other owner's throws `InvalidArgument`.
FRIT_API void claim_gpu_device_mapping(std::string_view owner);

struct DeviceProperties {
  std::string name;
  std::string architecture;  ///< The compiler's target, such as `sm_90` or `znver3`.
  std::int64_t memory_bytes = 0;
  std::int64_t l1_cache_bytes = 0;  ///< Per compute unit; on a GPU, the shared memory of a block.
  std::int64_t l2_cache_bytes = 0;
  std::int64_t l3_cache_bytes = 0;
  int compute_units = 0;  ///< Threads on a CPU, multiprocessors on a GPU.
  int vector_lanes = 0;   ///< f32 lanes of a vector register, or threads of a warp.
  int max_threads_per_block = 1;
  std::int64_t max_blocks = 0;
  double peak_flops = 0;             ///< f32 operations a second, estimated from the clock and the units.
  double peak_bytes_per_second = 0;  ///< An estimate of the memory bandwidth.
};

FRIT_API DeviceProperties device_properties(Device device);
FRIT_API std::string architecture_name(Device device);
/// The full target id that kernels are built for, such as `gfx942:sramecc+:xnack-`. Throws `InvalidArgument`
/// for another kind of device.
FRIT_API std::string rocm_gcn_arch_name(Device device);

struct AllocatorStats {
  std::int64_t num_allocs = 0;
  std::int64_t bytes_in_use = 0;  ///< Held by tensors and running plans.
  std::int64_t peak_bytes_in_use = 0;
  std::int64_t largest_alloc_size = 0;
  std::int64_t bytes_limit = 0;     ///< The most that may be in use.
  std::int64_t bytes_reserved = 0;  ///< Taken from the system: in use or in the pool.
  std::int64_t peak_bytes_reserved = 0;
  std::int64_t bytes_reservable_limit = 0;  ///< The most that may be reserved.
  std::int64_t largest_free_block_bytes = 0;
  std::int64_t pool_bytes = 0;  ///< Free, and kept for reuse.
  std::int64_t peak_pool_bytes = 0;
  std::int64_t num_refusals = 0;  ///< Requests that found no room, though a later try may have.
};

FRIT_API AllocatorStats allocator_stats(Device device);

/// Starts the three peaks anew, from the present figures.
FRIT_API void reset_peak_memory_stats(Device device);

/// Limits the device memory that Frit takes. An op that cannot fit fails with an `OutOfMemoryError`.
FRIT_API void set_bytes_limit(Device device, std::int64_t bytes);

/// Returns the pool's free blocks to the system.
FRIT_API void trim_memory(Device device);

/// Running totals since the device's client started. Work counts once it has run.
struct Stats {
  std::int64_t ops = 0;
  std::int64_t kernels_launched = 0;  ///< Directly or inside a graph.
  std::int64_t compiles = 0;
  std::int64_t plan_hits = 0;
  std::int64_t plan_misses = 0;
  std::int64_t graph_captures = 0;
  std::int64_t graph_replays = 0;
};

FRIT_API Stats stats(Device device);

}  // namespace frit
