#include "devices/xpu/module.h"

#include <algorithm>

#include "support/error.h"

namespace frit::devices::xpu {
namespace {

/// By default, division and square root may be some ULPs off, and offsets have 32 bits.
constexpr const char* build_flags =
    "-cl-fp32-correctly-rounded-divide-sqrt -ze-opt-greater-than-4GB-buffer-required";

std::string text_of(ze_module_build_log_handle_t log) {
  std::size_t size = 0;
  driver().get_log_text(log, &size, nullptr);
  std::string text(size, '\0');
  driver().get_log_text(log, &size, text.data());
  return text.substr(0, text.find('\0'));
}

Shared<ze_module_handle_t> create_module(const Context& context, ze_module_format_t format,
                                         const std::string& code) {
  const ze_module_desc_t description = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                        .format = format,
                                        .inputSize = code.size(),
                                        .pInputModule = reinterpret_cast<const std::uint8_t*>(code.data()),
                                        .pBuildFlags = build_flags};
  ze_module_handle_t handle = nullptr;
  ze_module_build_log_handle_t log = nullptr;
  const ze_result_t status =
      driver().create_module.attempt(context.get(), context.device(), &description, &handle, &log);
  Shared<ze_module_handle_t> module =
      status == ZE_RESULT_SUCCESS ? context.own(handle, driver().destroy_module) : nullptr;
  // After the module, since a log must go first.
  const Shared<ze_module_build_log_handle_t> owned_log =
      log != nullptr ? context.own(log, driver().destroy_log) : nullptr;
  try {
    check_status(status, "zeModuleCreate");
  } catch (const DeviceError& error) {
    if (log == nullptr) throw;
    fail<DeviceError>("{}\n{}", error.what(), text_of(log));
  }
  return module;
}

Shared<ze_kernel_handle_t> create_kernel(const Shared<ze_module_handle_t>& module, const std::string& name) {
  const ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name.c_str()};
  ze_kernel_handle_t handle = nullptr;
  driver().create_kernel(module.get(), &description, &handle);
  Shared<ze_kernel_handle_t> kernel = own(handle, driver().destroy_kernel, module);
  // The driver cannot see the addresses among the parameters, and adopted memory may be of any kind.
  driver().set_indirect_access(handle, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                           ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                           ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
  return kernel;
}

}  // namespace

std::string compile(const Context& context, const ir::Kernel& kernel) {
  const Hardware& hardware = context.hardware();
  if (!hardware.has_f64 && std::ranges::count(kernel.code, DType::f64, &ir::Instruction::dtype) > 0) {
    fail<DeviceError>("{} has no f64; use f32, or another device", hardware.properties.name);
  }
  codegen::Builder builder({&codegen::instruction_sets::spirv});
  codegen::gpu::Schedule::of(kernel, codegen::gpu::spirv)->generate(builder);
  const Shared<ze_module_handle_t> module =
      create_module(context, ZE_MODULE_FORMAT_IL_SPIRV, builder.compile());
  std::size_t size = 0;
  driver().get_binary(module.get(), &size, nullptr);
  std::string binary(size, '\0');
  driver().get_binary(module.get(), &size, reinterpret_cast<std::uint8_t*>(binary.data()));
  return binary;
}

std::string compiler_key(const Hardware& hardware) {
  return fmt::format("{} LLVM {} {} {}", codegen::instruction_sets::spirv.triple, codegen::llvm_version(),
                     hardware.binary_format, build_flags);
}

void Calls::append(const Launch& launch) {
  KernelCall call = static_cast<const Module&>(*launch.executable).prepare(launch.arguments, scratch_);
  call.first_parameter = parameters_.size();
  parameters_.insert(parameters_.end(), scratch_.begin(), scratch_.end());
  calls_.push_back(std::move(call));
}

void Calls::assign(std::span<const Launch> launches) {
  calls_.clear();
  parameters_.clear();
  for (const Launch& launch : launches) append(launch);
}

Module::Module(const Context& context, const ir::Kernel& kernel, const std::string& binary)
    : schedule_(codegen::gpu::Schedule::of(kernel, codegen::gpu::spirv)),
      max_grid_width_(context.hardware().max_grid_width),
      max_grid_height_(context.hardware().max_grid_height) {
  const Shared<ze_module_handle_t> module = create_module(context, ZE_MODULE_FORMAT_NATIVE, binary);
  for (int entry = 0; entry < schedule_->entry_count(); ++entry) {
    entries_.push_back(create_kernel(module, schedule_->entry_name(entry)));
  }
}

KernelCall Module::prepare(std::span<const ir::Word> arguments, std::vector<ir::Word>& parameters) const {
  const codegen::gpu::Geometry geometry = schedule_->prepare(arguments, parameters);
  const codegen::gpu::Grid grid =
      codegen::gpu::fold_into_grid(geometry.blocks, max_grid_width_, max_grid_height_);
  return {.kernel = entries_[geometry.entry],
          .grid_width = grid.width,
          .grid_height = grid.height,
          .threads = static_cast<std::uint32_t>(geometry.threads)};
}

}  // namespace frit::devices::xpu
