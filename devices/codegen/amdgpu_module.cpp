#include "devices/codegen/amdgpu_module.h"

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace frit::codegen {

void prepare_for_amdgpu(LlvmState& state) {
  llvm::Module& module = state.module;
  // The latest that ROCm 6.0 loads.
  module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", 500);

  // Each of these would take registers. For some, HIP would also set up a heap or a thread on the host.
  constexpr std::array unused_inputs = {
      "dispatch-ptr",  "dispatch-id",   "queue-ptr",          "default-queue",     "completion-action",
      "hostcall-ptr",  "heap-ptr",      "multigrid-sync-arg", "flat-scratch-init", "lds-kernel-id",
      "workitem-id-y", "workitem-id-z", "workgroup-id-z"};
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    for (const char* input : unused_inputs) function.addFnAttr(std::string("amdgpu-no-") + input);
    // Nothing uses the matrix cores' registers, so they count as ordinary ones.
    function.addFnAttr("amdgpu-agpr-alloc", "0");
    // Without it, a call gets a stack of a size that is only known at run time.
    function.setDoesNotRecurse();
  }

  std::string bitcode;
  llvm::raw_string_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(module, stream);
  llvm::embedBufferInModule(module, {bitcode, "kernel"}, ".llvmbc", llvm::Align(4));
}

}  // namespace frit::codegen
