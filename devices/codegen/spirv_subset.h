#pragma once

namespace llvm {
class Module;
}

namespace frit::codegen {

/// Throws `DeviceError` unless the module keeps to what LLVM is known to turn into right SPIR-V. It answers
/// some of the rest by ending the process, and some with code that means something else.
void require_spirv_subset(const llvm::Module& module);

}  // namespace frit::codegen
