#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "devices/backend.h"
#include "devices/codegen/gpu/schedule.h"
#include "devices/cuda/context.h"
#include "devices/cuda/matmul_shape.h"

namespace frit::devices::cuda {

/// One launch of a generated kernel, in the driver's terms.
struct KernelCall {
  CUfunction function = nullptr;
  unsigned grid_width = 0;
  unsigned grid_height = 0;
  unsigned threads = 0;
  std::vector<ir::Word> parameters;

  /// Fills `pointers` with the address of each parameter, and returns them. The driver only reads them.
  void** point_to_parameters(std::vector<void*>& pointers);

  friend bool operator==(const KernelCall&, const KernelCall&) = default;
};

/// A kernel's PTX, loaded into a context.
class Module final : public Executable {
 public:
  Module(std::shared_ptr<const Queue> queue, const ir::Kernel& kernel, const std::string& ptx);

  static const Module& of(const Launch& launch) { return static_cast<const Module&>(*launch.executable); }

  /// Overwrites `call`, whose storage it reuses.
  void prepare(std::span<const ir::Word> arguments, int max_grid_width, KernelCall& call) const;
  /// The same launch for a BLAS library, if it is a bare contraction of at least `least_work`.
  std::optional<MatmulCalls> as_matmul(std::span<const ir::Word> arguments, std::int64_t least_work) const;

 private:
  std::shared_ptr<const Queue> queue_;  ///< Shared, since a cache may drop a module after its back end.
  std::unique_ptr<codegen::gpu::Schedule> schedule_;
  std::optional<BareContraction> bare_;
  Owned<CUmodule> module_;
  std::vector<CUfunction> entries_;
};

}  // namespace frit::devices::cuda
