#include "devices/cuda/module.h"

#include <array>
#include <bit>

#include "support/arithmetic.h"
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
    fail<DeviceError>("{}\n{}", error.what(), log.data());
  }
  return module;
}

}  // namespace

void** KernelCall::point_to_parameters(std::vector<void*>& pointers) {
  pointers.clear();
  for (ir::Word& parameter : parameters) pointers.push_back(&parameter);
  return pointers.data();
}

Module::Module(std::shared_ptr<const Queue> queue, const ir::Kernel& kernel, const std::string& ptx)
    : queue_(std::move(queue)),
      schedule_(codegen::gpu::Schedule::of(kernel, codegen::gpu::nvptx)),
      bare_(BareContraction::match(kernel)) {
  const ContextScope scope = queue_->enter();
  module_ = {load_ptx(ptx), queue_->destroy_past_work(driver().unload_module)};
  entries_.resize(schedule_->entry_count());
  for (int entry = 0; entry < schedule_->entry_count(); ++entry) {
    driver().get_function(&entries_[entry], module_.get(), schedule_->entry_name(entry).c_str());
  }
}

void Module::prepare(std::span<const ir::Word> arguments, int max_grid_width, KernelCall& call) const {
  constexpr std::int64_t max_grid_height = 65535;
  const codegen::gpu::Geometry geometry = schedule_->prepare(arguments, call.parameters);
  const std::int64_t height = ceil_divide(geometry.blocks, max_grid_width);
  if (height > max_grid_height) {
    fail<DeviceError>("a kernel of {} blocks is too large to launch", geometry.blocks);
  }
  call.function = entries_[geometry.entry];
  call.grid_width = static_cast<unsigned>(ceil_divide(geometry.blocks, height));
  call.grid_height = static_cast<unsigned>(height);
  call.threads = geometry.threads;
}

std::optional<MatmulCalls> Module::as_matmul(std::span<const ir::Word> arguments,
                                             std::int64_t least_work) const {
  return bare_ ? bare_->as_calls(schedule_->kernel(), arguments, least_work) : std::nullopt;
}

}  // namespace frit::devices::cuda
