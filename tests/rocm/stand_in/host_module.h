#pragma once

#include <memory>

#include "tests/cuda/simulator/device.h"
#include "tests/rocm/stand_in/code_object.h"

namespace frit::stand_in {

/// A code object's kernels, compiled for the host from the bitcode that it carries. So all of Frit's part in
/// them runs, and none of LLVM's back end for the GPU.
class HostModule : public std::enable_shared_from_this<HostModule> {
 public:
  /// Throws `Fault` for an instruction of the GPU that it does not model.
  explicit HostModule(CodeObject object);
  ~HostModule();
  HostModule(const HostModule&) = delete;
  HostModule& operator=(const HostModule&) = delete;

  CUfunc_st find(const std::string& name);

 private:
  struct Engine;

  std::map<std::string, KernelFacts> kernels_;
  unsigned shared_bytes_ = 0;
  std::unique_ptr<Engine> engine_;
};

}  // namespace frit::stand_in
