#include "devices/codegen/spirv_subset.h"

#include <string>

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "support/error.h"

namespace frit::codegen {
namespace {

bool is_allowed(const llvm::Type& type) {
  if (const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(&type)) {
    const llvm::Type& element = *vector->getElementType();
    return llvm::is_contained({2U, 4U, 8U, 16U}, vector->getNumElements()) && !element.isPointerTy() &&
           is_allowed(element);
  }
  if (type.isIntegerTy()) return llvm::is_contained({1U, 8U, 16U, 32U, 64U}, type.getIntegerBitWidth());
  return type.isVoidTy() || type.isLabelTy() || type.isPointerTy() || type.isHalfTy() || type.isFloatTy() ||
         type.isDoubleTy();
}

bool is_allowed(const llvm::Instruction& instruction) {
  const auto has_allowed_type = [](const llvm::Value* value) { return is_allowed(*value->getType()); };
  if (!has_allowed_type(&instruction) || !llvm::all_of(instruction.operand_values(), has_allowed_type))
    return false;
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    namespace id = llvm::Intrinsic;
    return llvm::is_contained<id::ID>(
        {id::fma, id::sqrt, id::fabs, id::floor, id::ceil, id::trunc, id::rint, id::copysign},
        call->getIntrinsicID());
  }
  // Booleans have logic, but no arithmetic and no order.
  if (const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&instruction)) {
    return comparison->isEquality() || !comparison->getOperand(0)->getType()->isIntOrIntVectorTy(1);
  }
  return !instruction.isBinaryOp() || instruction.isBitwiseLogicOp() ||
         !instruction.getType()->isIntOrIntVectorTy(1);
}

}  // namespace

void separate_integer_casts(llvm::Module& module) {
  const auto changes_width = [](const llvm::Value* value) {
    return llvm::isa<llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst>(value);
  };
  for (llvm::Function& function : module) {
    for (llvm::Instruction& cast : llvm::instructions(function)) {
      if (!changes_width(&cast) || !changes_width(cast.getOperand(0))) continue;
      cast.setOperand(0, llvm::IRBuilder<>(&cast).CreateFreeze(cast.getOperand(0)));
    }
  }
}

void require_spirv_subset(const llvm::Module& module) {
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      if (is_allowed(instruction)) continue;
      std::string text;
      llvm::raw_string_ostream(text) << instruction;
      fail<DeviceError>("code generation made an instruction that SPIR-V lacks:{}", text);
    }
  }
}

}  // namespace frit::codegen
