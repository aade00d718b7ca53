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
  unsigned shared_bytes = 0;
  std::vector<ir::Word> parameters;

  /// The driver takes a list of addresses, of which a kernel has one. `list` becomes that.
  void** point_to_parameters(void*& list) {
    list = parameters.data();
    return &list;
  }

  friend bool operator==(const KernelCall&, const KernelCall&) = default;
};

/// A kernel's PTX, loaded into a context.
class Module final : public Executable {
 public:
  Module(std::shared_ptr<const Queue> queue, std::unique_ptr<codegen::gpu::Schedule> schedule,
         const std::string& ptx);

  static const Module& of(const Launch& launch) { return static_cast<const Module&>(*launch.executable); }

  /// Overwrites `call`, whose storage it reuses.
  void prepare(std::span<const ir::Word> arguments, int max_grid_width, KernelCall& call) const;
  /// The same launch for a BLAS library, if the kernel is meant for one.
  std::optional<MatmulCall> as_matmul(std::span<const ir::Word> arguments) const;

 private:
  std::shared_ptr<const Queue> queue_;  ///< Shared, since a cache may drop a module after its back end.
  std::unique_ptr<codegen::gpu::Schedule> schedule_;
  Owned<CUmodule> module_;
  std::vector<CUfunction> entries_;
};

}  // namespace frit::devices::cuda
