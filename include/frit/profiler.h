#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <frit/device.h>
#include <frit/export.h>

// Everything here may be called from any thread.

namespace frit {

// Markers, for NVTX tools and `FRIT_TRACE`. Each first syncs this thread's stream on `synchronize`, if one is
// given.

FRIT_API void mark(std::string_view name, std::optional<Device> synchronize = std::nullopt);

/// Opens a range on this thread. Ops registered inside it label the kernels that later run them.
FRIT_API void range_push(std::string_view name, std::optional<Device> synchronize = std::nullopt);

/// Closes this thread's innermost range. Throws `InvalidArgument` if there is none.
FRIT_API void range_pop(std::optional<Device> synchronize = std::nullopt);

/// A range that ends with its scope.
class FRIT_API NvtxRange {
 public:
  NvtxRange(std::string_view name, bool enabled, std::optional<Device> synchronize);
  /// A failure that its sync finds is logged, and the tensors still carry it.
  ~NvtxRange();
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;

 private:
  bool enabled_;
  std::optional<Device> synchronize_;
};

[[nodiscard]] inline NvtxRange nvtx_range(std::string_view name, bool enabled = true,
                                          std::optional<Device> synchronize = std::nullopt) {
  return {name, enabled, synchronize};
}

/// `requested`, if the device is CUDA. With no device: if a CUDA client has started.
FRIT_API bool nvtx_enabled(bool requested, std::optional<Device> device = std::nullopt);

// Phase timing. It is off, and records nothing, unless `FRIT_PHASE_TIMING` or `set_phase_timing` turns it on.

FRIT_API void set_phase_timing(bool enabled);

struct PhaseSample {
  std::string name;
  double seconds = 0;
};

struct PhaseStart {
  bool enabled = false;
  double wall_seconds = 0;
  double cpu_seconds = 0;
};

FRIT_API PhaseStart phase_start();

/// Records the wall time since `start` as `name`, and this thread's CPU time as `name.cpu`.
FRIT_API void phase_end(std::string_view name, const PhaseStart& start);

FRIT_API void phase_record(std::string_view name, double seconds);

/// Takes the samples, oldest first. Only the last 65,536 are kept.
FRIT_API std::vector<PhaseSample> phase_buffer();
/// The same, with the seconds of each name.
FRIT_API std::map<std::string, std::vector<double>> phase_buffer_by_name();

/// Times consecutive stages on one thread, as `prefix.stage`, or with no prefix as `stage`.
class FRIT_API PhaseLaps {
 public:
  explicit PhaseLaps(std::string_view prefix = {})
      : start_(phase_start()), prefix_(start_.enabled ? prefix : "") {}

  /// Records the time since the last lap, or since the start.
  void lap(std::string_view stage);
  /// Restarts the clock.
  void skip() {
    if (start_.enabled) start_ = phase_start();
  }

 private:
  PhaseStart start_;
  std::string prefix_;
};

}  // namespace frit
