#pragma once

namespace llvm {
class Module;
}

namespace frit::codegen {

/// LLVM's SPIR-V target merges a cast of a cast into instructions on operands of the wrong width. This puts a
/// copy between the two.
void separate_integer_casts(llvm::Module& module);

/// Throws `DeviceError` unless the module keeps to what LLVM is known to turn into right SPIR-V. It answers
/// some of the rest by ending the process, and some with code that means something else.
void require_spirv_subset(const llvm::Module& module);

}  // namespace frit::codegen
