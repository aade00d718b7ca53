#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <CL/cl.h>

// Runs SPIR-V on an OpenCL runtime for the CPU. Its kernels use this process's addresses.

namespace frit::test_driver::opencl {

/// Registers the runtime's exit handlers, so that those registered later can still use it.
void start();

struct Compilation {
  std::optional<std::string> binary;
  std::string log;
};

/// Thread-safe. Binaries are kept in the folder `FRIT_TEST_XPU_CACHE`, since one takes a good part of a
/// second.
Compilation compile(const std::string& spirv, const std::string& flags);

using Program = std::shared_ptr<_cl_program>;
Program load(const std::string& binary);

using Kernel = std::shared_ptr<_cl_kernel>;
/// Null if the program has no kernel of that name.
Kernel find_kernel(const Program& program, const char* name);

/// Runs a kernel of one argument to its end.
void run(const Kernel& kernel, std::uint64_t argument, std::size_t group_size,
         std::array<std::size_t, 2> groups);

}  // namespace frit::test_driver::opencl
