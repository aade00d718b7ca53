#pragma once

#include <map>
#include <string>

namespace frit::stand_in {

/// What a code object tells HIP of a kernel.
struct KernelFacts {
  std::size_t parameter_bytes = 0;
  unsigned max_threads = 0;
};

struct CodeObject {
  std::map<std::string, KernelFacts> kernels;
  std::string bitcode;
};

/// Reads an image as AMD's loader would. Throws `Fault` if that would refuse it, or it is not for exactly
/// this GPU. With `FRIT_HIP_REFUSES_SPILLS` set, it also refuses a kernel that keeps anything in scratch
/// memory.
CodeObject read_code_object(const void* image);

}  // namespace frit::stand_in
