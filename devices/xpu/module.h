#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "devices/codegen/gpu/schedule.h"
#include "devices/launch.h"
#include "devices/xpu/context.h"

namespace frit::devices::xpu {

/// Generates a kernel's SPIR-V, and returns what the driver compiles that to.
std::string compile(const Context& context, const ir::Kernel& kernel);
/// All that `compile` depends on.
std::string compiler_key(const Hardware& hardware);

/// All about one launch that a closed command list fixes.
struct KernelCall {
  Shared<ze_kernel_handle_t> kernel;
  std::uint32_t grid_width = 0;
  std::uint32_t grid_height = 0;
  std::uint32_t threads = 0;
  std::size_t first_parameter = 0;

  friend bool operator==(const KernelCall&, const KernelCall&) = default;
};

/// Launches, in the driver's terms.
class Calls {
 public:
  void append(const Launch& launch);
  void assign(std::span<const Launch> launches);

  const std::vector<KernelCall>& calls() const { return calls_; }
  /// Those of all the calls.
  std::span<const ir::Word> parameters() const { return parameters_; }

 private:
  std::vector<KernelCall> calls_;
  std::vector<ir::Word> parameters_;
  std::vector<ir::Word> scratch_;
};

/// A compiled kernel, loaded on a device.
class Module final : public Executable {
 public:
  Module(const Context& context, const ir::Kernel& kernel, const std::string& binary);

  /// Replaces `parameters` with what the call takes.
  KernelCall prepare(std::span<const ir::Word> arguments, std::vector<ir::Word>& parameters) const;

 private:
  std::unique_ptr<codegen::gpu::Schedule> schedule_;
  std::int64_t max_grid_width_;
  std::int64_t max_grid_height_;
  std::vector<Shared<ze_kernel_handle_t>> entries_;
};

}  // namespace frit::devices::xpu
