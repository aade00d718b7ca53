#include "devices/cuda/module.h"

#include <array>
#include <bit>

#include "support/error.h"

namespace frit::devices::cuda {
namespace {

CUmodule load_ptx(const std::string& ptx) {
  std::array<char, 4096> log{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), std::bit_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  try {
    driver().load_module(&module, ptx.c_str(), options.size(), options.data(), values.data());
  } catch (const DeviceError& error) {
    if (log[0] == '\0') throw;
    fail<DeviceError>("{}\n{}", error.what(), log.data());
  }
  return module;
}

}  // namespace

Module::Module(std::shared_ptr<const Queue> queue, std::unique_ptr<codegen::gpu::Schedule> schedule,
               const std::string& ptx)
    : queue_(std::move(queue)), schedule_(std::move(schedule)) {
  const ContextScope scope = queue_->enter();
  module_ = {load_ptx(ptx), queue_->destroy_past_work(driver().unload_module)};
  entries_.resize(schedule_->entry_count());
  for (int entry = 0; entry < schedule_->entry_count(); ++entry) {
    driver().get_function(&entries_[entry], module_.get(), schedule_->entry_name(entry).c_str());
    if (const int bytes = schedule_->shared_bytes(entry); bytes > 0) {
      driver().set_function_attribute(entries_[entry], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      bytes);
    }
  }
}

void Module::prepare(std::span<const ir::Word> arguments, int max_grid_width, KernelCall& call) const {
  constexpr std::int64_t max_grid_height = 65535;
  const codegen::gpu::Geometry geometry = schedule_->prepare(arguments, call.parameters);
  const codegen::gpu::Grid grid =
      codegen::gpu::fold_into_grid(geometry.blocks, max_grid_width, max_grid_height);
  call.function = entries_[geometry.entry];
  call.grid_width = grid.width;
  call.grid_height = grid.height;
  call.threads = geometry.threads;
  call.shared_bytes = schedule_->shared_bytes(geometry.entry);
}

std::optional<MatmulCall> Module::as_matmul(std::span<const ir::Word> arguments) const {
  return schedule_->kernel().is_for_library ? matmul_call(schedule_->kernel(), arguments) : std::nullopt;
}

}  // namespace frit::devices::cuda
