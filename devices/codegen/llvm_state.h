#pragma once

#include <memory>
#include <string>

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "devices/codegen/builder.h"

namespace frit::codegen {

/// The LLVM objects behind a `Builder`.
struct LlvmState {
  explicit LlvmState(const Machine& machine);

  /// The type in a register, where a boolean is one bit.
  llvm::Type* type_of(DType dtype, int lanes = 1);
  llvm::Type* stored_type_of(DType dtype) { return type_of(dtype == DType::boolean ? DType::u8 : dtype); }
  static constexpr unsigned shared_address_space = 3;

  const InstructionSet& set;
  llvm::LLVMContext context;
  llvm::Module module{"frit", context};
  llvm::IRBuilder<> ir{context};
  std::unique_ptr<llvm::TargetMachine> target_machine;
  std::string errors;  ///< Diagnostics, which LLVM would otherwise answer by ending the process.
};

}  // namespace frit::codegen
