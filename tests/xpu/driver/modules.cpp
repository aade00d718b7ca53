#include "tests/xpu/driver/modules.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <vector>

#include "tests/xpu/driver/entry.h"

namespace frit::test_driver {
namespace {

struct Module : Object {
  static constexpr std::string_view name = "module";
  const Device* device = nullptr;
  std::string binary;
  opencl::Program program;  ///< Loaded when a kernel needs it.
};

struct Log : Object {
  static constexpr std::string_view name = "build log";
  std::string text;
};

std::string binary_header() { return model().has_f64 ? "test driver\n" : "test driver without f64\n"; }

/// Holds a module to what the specification's SPIR-V guide promises, which is less than OpenCL's runtime
/// takes.
void check_environment(const std::string& spirv) {
  enum Capability : std::uint32_t {
    addresses = 4,
    linkage = 5,
    kernel = 6,
    vector16 = 7,
    float16_buffer = 8,
    float16 = 9,
    float64 = 10,
    int64 = 11,
    int64_atomics = 12,
    int16 = 22,
    int8 = 39,
    subgroup_dispatch = 58,
    subgroup_shuffle = 5568,
  };
  constexpr std::uint32_t op_capability = 17;
  constexpr std::size_t header_words = 5;
  std::set<std::uint32_t> known = {addresses, linkage, kernel, vector16,          float16_buffer,  float16,
                                   int64,     int16,   int8,   subgroup_dispatch, subgroup_shuffle};
  if (model().has_f64) known.insert({float64, int64_atomics});

  std::vector<std::uint32_t> words(spirv.size() / 4);
  std::memcpy(words.data(), spirv.data(), words.size() * 4);
  require(words.size() > header_words && words[1] <= 0x10200, "the module is not SPIR-V 1.2 or earlier");
  for (std::size_t at = header_words; at + 1 < words.size() && (words[at] & 0xffff) == op_capability;
       at += 2) {
    require(known.contains(words[at + 1]), "the device lacks SPIR-V capability {}", words[at + 1]);
  }
}

void dump(const std::string& spirv, const std::string& flags) {
  const std::filesystem::path folder = setting("DUMP");
  if (folder.empty()) return;
  const std::string stem = folder / fmt::format("{:016x}", std::hash<std::string>()(spirv));
  std::ofstream(stem + ".spv", std::ios::binary) << spirv;
  std::ofstream(stem + ".flags") << flags;
}

/// Lets other threads into the driver.
struct Unlocked {
  Unlocked() { big_lock().unlock(); }
  ~Unlocked() { big_lock().lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
};

opencl::Compilation binary_from(const ze_module_desc_t& description) {
  const std::string input(reinterpret_cast<const char*>(description.pInputModule), description.inputSize);
  if (description.format == ZE_MODULE_FORMAT_NATIVE) {
    if (!input.starts_with(binary_header())) return {.log = "this is not a binary of this device"};
    return {.binary = input.substr(binary_header().size())};
  }
  const std::string flags = description.pBuildFlags != nullptr ? description.pBuildFlags : "";
  dump(input, flags);
  check_environment(input);
  const Unlocked unlocked;
  return opencl::compile(input, flags);
}

ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device,
                          const ze_module_desc_t* description, ze_module_handle_t* handle,
                          ze_module_build_log_handle_t* log_handle) {
  opencl::Compilation compilation = binary_from(*description);
  Object* parent = &get<Context>(context);
  if (compilation.binary) {
    auto& module = create<Module>(parent);
    module.device = &get<Device>(device);
    module.binary = *compilation.binary;
    module.give_to(handle);
    parent = &module;
  }
  if (log_handle != nullptr) {
    auto& log = create<Log>(parent);
    log.text = compilation.log;
    log.give_to(log_handle);
  }
  return compilation.binary ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
}

void give_bytes(const std::string& bytes, std::size_t* size, void* destination) {
  if (destination != nullptr) {
    require(*size >= bytes.size(), "there is no room for {} bytes", bytes.size());
    std::ranges::copy(bytes, static_cast<char*>(destination));
  }
  *size = bytes.size();
}

void get_binary(ze_module_handle_t module, std::size_t* size, std::uint8_t* bytes) {
  give_bytes(binary_header() + get<Module>(module).binary, size, bytes);
}

void get_log_text(ze_module_build_log_handle_t log, std::size_t* size, char* text) {
  give_bytes(get<Log>(log).text + '\0', size, text);
}

ze_result_t create_kernel(ze_module_handle_t owner, const ze_kernel_desc_t* description,
                          ze_kernel_handle_t* handle) {
  auto& module = get<Module>(owner);
  if (!module.program) module.program = opencl::load(module.binary);
  const opencl::Kernel code = opencl::find_kernel(module.program, description->pKernelName);
  if (!code) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  auto& kernel = create<Kernel>(&module);
  kernel.code = code;
  kernel.device = module.device;
  kernel.give_to(handle);
  return ZE_RESULT_SUCCESS;
}

void set_indirect_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) {
  get<Kernel>(kernel).may_use_device_memory = (flags & ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE) != 0;
}

void set_group_size(ze_kernel_handle_t kernel, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  require(x >= 1 && x <= model().max_group_size && y == 1 && z == 1,
          "a group of {} x {} x {} is beyond the limits", x, y, z);
  get<Kernel>(kernel).group_size = x;
}

void set_argument(ze_kernel_handle_t kernel, std::uint32_t index, std::size_t size, const void* value) {
  require(index == 0 && size == sizeof(std::uint64_t),
          "the test driver runs only kernels of one 64-bit argument");
  std::memcpy(&get<Kernel>(kernel).argument.emplace(), value, size);
}

}  // namespace
}  // namespace frit::test_driver

using namespace frit::test_driver;

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t /*version*/, ze_module_dditable_t* table) {
  table->pfnCreate = entry<"zeModuleCreate", create_module>;
  table->pfnDestroy = entry<"zeModuleDestroy", destroy_handle<Module>>;
  table->pfnGetNativeBinary = entry<"zeModuleGetNativeBinary", get_binary>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleBuildLogProcAddrTable(ze_api_version_t /*version*/,
                                             ze_module_build_log_dditable_t* table) {
  table->pfnGetString = entry<"zeModuleBuildLogGetString", get_log_text>;
  table->pfnDestroy = entry<"zeModuleBuildLogDestroy", destroy_handle<Log>>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t /*version*/, ze_kernel_dditable_t* table) {
  table->pfnCreate = entry<"zeKernelCreate", create_kernel>;
  table->pfnDestroy = entry<"zeKernelDestroy", destroy_handle<Kernel>>;
  table->pfnSetIndirectAccess = entry<"zeKernelSetIndirectAccess", set_indirect_access>;
  table->pfnSetGroupSize = entry<"zeKernelSetGroupSize", set_group_size>;
  table->pfnSetArgumentValue = entry<"zeKernelSetArgumentValue", set_argument>;
  return ZE_RESULT_SUCCESS;
}
