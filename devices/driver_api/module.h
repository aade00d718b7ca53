#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "devices/backend.h"
#include "devices/codegen/gpu/schedule.h"
#include "devices/driver_api/matmul_shape.h"
#include "devices/driver_api/queue.h"

namespace frit::devices::driver_api {

/// One launch of a generated kernel, in the driver's terms.
template <class Driver>
struct KernelCall {
  typename Driver::Function function = nullptr;
  LaunchShape shape;
  std::vector<ir::Word> parameters;

  /// The driver takes a list of addresses, of which a kernel has one. `list` becomes that.
  void** point_to_parameters(void*& list) {
    list = parameters.data();
    return &list;
  }

  friend bool operator==(const KernelCall&, const KernelCall&) = default;
};

/// A kernel's code, loaded into a context.
template <class Driver>
class Module final : public Executable {
 public:
  Module(std::shared_ptr<const Queue<Driver>> queue, std::unique_ptr<codegen::gpu::Schedule> schedule,
         const std::string& code)
      : queue_(std::move(queue)), schedule_(std::move(schedule)) {
    const auto scope = queue_->enter();
    module_ = {driver<Driver>().load_module(code), queue_->destroy_past_work(driver<Driver>().unload_module)};
    for (int entry = 0; entry < schedule_->entry_count(); ++entry) {
      entries_.push_back(driver<Driver>().find_function(module_.get(), schedule_->entry_name(entry),
                                                        schedule_->shared_bytes(entry)));
    }
  }

  static const Module& of(const Launch& launch) { return static_cast<const Module&>(*launch.executable); }

  /// Overwrites `call`, whose storage it reuses.
  void prepare(std::span<const ir::Word> arguments, int max_grid_width, KernelCall<Driver>& call) const {
    constexpr std::int64_t max_grid_height = 65535;
    const codegen::gpu::Geometry geometry = schedule_->prepare(arguments, call.parameters);
    const codegen::gpu::Grid grid =
        codegen::gpu::fold_into_grid(geometry.blocks, max_grid_width, max_grid_height);
    call.function = entries_[geometry.entry];
    call.shape = {grid.width, grid.height, static_cast<unsigned>(geometry.threads),
                  static_cast<unsigned>(schedule_->shared_bytes(geometry.entry))};
  }

  /// The same launch for a BLAS library, if the kernel is meant for one.
  std::optional<MatmulCall> as_matmul(std::span<const ir::Word> arguments) const {
    return schedule_->kernel().is_for_library ? matmul_call(schedule_->kernel(), arguments) : std::nullopt;
  }

 private:
  std::shared_ptr<const Queue<Driver>>
      queue_;  ///< Shared, since a cache may drop a module after its back end.
  std::unique_ptr<codegen::gpu::Schedule> schedule_;
  Owned<Driver, typename Driver::Module> module_;
  std::vector<typename Driver::Function> entries_;
};

}  // namespace frit::devices::driver_api
