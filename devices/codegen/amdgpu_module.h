#pragma once

#include "devices/codegen/llvm_state.h"

namespace frit::codegen {

/// Tells LLVM's back end for AMD's GPUs what it would otherwise learn from the passes that Frit leaves out.
/// It also keeps the module as bitcode, in the section `.llvmbc`, which HIP does not load. A kernel can be
/// compiled again from that, for another processor too.
void prepare_for_amdgpu(LlvmState& state);

}  // namespace frit::codegen
