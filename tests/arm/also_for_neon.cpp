// Makes a libfrit for x86-64 also compile each kernel for AArch64, and drop the result. That shows, with no
// cross-build, that LLVM can generate the kernel from NEON's row, and that it calls no library.

#include <cstdio>
#include <mutex>

#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/TargetSelect.h>

#include "devices/cpu/routine.h"
#include "support/error.h"

namespace frit::devices::cpu {

// The linker sends the calls of `compile_routine` to the second.
std::string compile_for(const ir::Kernel& kernel, const Hardware& hardware) asm("__real_" FRIT_WRAPPED);
std::string compile_for_both(const ir::Kernel& kernel, const Hardware& host) asm("__wrap_" FRIT_WRAPPED);

std::string compile_for_both(const ir::Kernel& kernel, const Hardware& host) {
  // First, so that the other back ends have started when this one does.
  std::string own = compile_for(kernel, host);
  if (own.empty()) return own;
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });

  codegen::InstructionSet neon = codegen::instruction_sets::neon;
  neon.triple = "aarch64-unknown-linux-gnu";
  Hardware arm = host;
  arm.machine = {&neon, "neoverse-v2", "-sve"};
  arm.matrix_units.assign(neon.matrix_units.begin(), neon.matrix_units.end());
  const std::string code = compile_for(kernel, arm);

  const auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({code, "kernel"}));
  if (file->getArch() != llvm::Triple::aarch64) fail<DeviceError>("the kernel is not for AArch64");
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0) {
      fail<DeviceError>("on AArch64, a kernel needs the outside function {}",
                        llvm::cantFail(symbol.getName()).str());
    }
  }
  [[maybe_unused]] static const int said = std::fputs("kernels are also compiled for AArch64\n", stderr);
  return own;
}

}  // namespace frit::devices::cpu
