#include "tests/xpu/driver/opencl.h"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include <unistd.h>

#include "tests/xpu/driver/rules.h"

namespace frit::test_driver::opencl {
namespace {

void check(cl_int status, const char* call) {
  require(status == CL_SUCCESS, "OpenCL's {} failed with {}", call, status);
}

/// Calls a function whose last parameter takes its status.
template <class Function, class... Arguments>
auto make(const char* call, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto made = function(arguments..., &status);
  check(status, call);
  return made;
}

/// Kept until the process ends.
struct Runtime {
  Runtime() {
    cl_platform_id platform = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr), "clGetDeviceIDs");
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, processor.size(), processor.data(), nullptr),
          "clGetDeviceInfo");
    context = make("clCreateContext", clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    queue = make("clCreateCommandQueue", clCreateCommandQueueWithProperties, context, device, nullptr);
  }

  cl_device_id device = nullptr;
  std::array<char, 256> processor{};
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
};

const Runtime& runtime() {
  static const Runtime started;
  return started;
}

/// Those of Level Zero's flags that OpenCL shares. Frit has optimised the module, and doing it again would
/// double the time of the tests.
std::string options_from(const std::string& flags) {
  std::string options = "-cl-opt-disable ";
  std::istringstream words(flags);
  for (std::string word; words >> word;) {
    if (word.starts_with("-cl-")) options += word + ' ';
  }
  return options;
}

/// The runtime takes some invalid modules, and crashes on others.
void validate(const std::string& spirv) {
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed.
  std::FILE* validator = popen("spirv-val --target-env spv1.2 -", "we");
  require(validator != nullptr, "spirv-val did not start");
  const bool is_sent = std::fwrite(spirv.data(), spirv.size(), 1, validator) == 1;
  require(pclose(validator) == 0 && is_sent, "spirv-val refuses a module");
}

Compilation build(const std::string& spirv, const std::string& options) {
  validate(spirv);
  const Program program(
      make("clCreateProgramWithIL", clCreateProgramWithIL, runtime().context, spirv.data(), spirv.size()),
      clReleaseProgram);
  if (clBuildProgram(program.get(), 0, nullptr, options.c_str(), nullptr, nullptr) != CL_SUCCESS) {
    std::string log(1 << 16, '\0');
    check(clGetProgramBuildInfo(program.get(), runtime().device, CL_PROGRAM_BUILD_LOG, log.size(), log.data(),
                                nullptr),
          "clGetProgramBuildInfo");
    return {.log = log.substr(0, log.find('\0'))};
  }
  std::size_t size = 0;
  check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
        "clGetProgramInfo");
  std::string binary(size, '\0');
  std::array places = {binary.data()};
  check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof places, &places, nullptr),
        "clGetProgramInfo");
  return {.binary = binary};
}

/// Other processes share the folder, so they must never see half a file. A failure only costs time.
void store(const std::filesystem::path& path, const std::string& binary) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  const std::string partial = fmt::format("{}.{}", path.string(), gettid());
  if (std::ofstream(partial, std::ios::binary) << binary << std::flush)
    std::filesystem::rename(partial, path, ignored);
}

}  // namespace

void start() { runtime(); }

Compilation compile(const std::string& spirv, const std::string& flags) {
  const std::string options = options_from(flags);
  const std::filesystem::path folder = setting("CACHE");
  if (folder.empty()) return build(spirv, options);
  const std::size_t hash = std::hash<std::string>()(runtime().processor.data() + options + spirv);
  const std::filesystem::path path = folder / fmt::format("{:016x}-{}", hash, spirv.size());
  if (std::ifstream file{path, std::ios::binary})
    return {.binary = std::string(std::istreambuf_iterator(file), {})};
  Compilation compilation = build(spirv, options);
  if (compilation.binary) store(path, *compilation.binary);
  return compilation;
}

Program load(const std::string& binary) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  Program program(make("clCreateProgramWithBinary", clCreateProgramWithBinary, runtime().context, 1,
                       &runtime().device, &size, &bytes, nullptr),
                  clReleaseProgram);
  check(clBuildProgram(program.get(), 0, nullptr, "", nullptr, nullptr), "clBuildProgram");
  return program;
}

Kernel find_kernel(const Program& program, const char* name) {
  cl_kernel kernel = clCreateKernel(program.get(), name, nullptr);
  if (kernel == nullptr) return nullptr;
  Kernel owned(kernel, clReleaseKernel);
  cl_ulong local_bytes = 0;
  check(clGetKernelWorkGroupInfo(kernel, runtime().device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes,
                                 &local_bytes, nullptr),
        "clGetKernelWorkGroupInfo");
  require(local_bytes <= Model::local_bytes, "{} takes {} bytes of local memory", name, local_bytes);
  return owned;
}

void run(const Kernel& kernel, std::uint64_t argument, std::size_t group_size,
         std::array<std::size_t, 2> groups) {
  const std::array<std::size_t, 2> local = {group_size, 1};
  const std::array<std::size_t, 2> global = {group_size * groups[0], groups[1]};
  check(clSetKernelArg(kernel.get(), 0, sizeof argument, &argument), "clSetKernelArg");
  check(clEnqueueNDRangeKernel(runtime().queue, kernel.get(), 2, nullptr, global.data(), local.data(), 0,
                               nullptr, nullptr),
        "clEnqueueNDRangeKernel");
  check(clFinish(runtime().queue), "clFinish");
}

}  // namespace frit::test_driver::opencl
