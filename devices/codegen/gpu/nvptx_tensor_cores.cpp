// `cp.async`, `ldmatrix` and `mma.sync`, of compute capability 8.0 and later.

#include <vector>

#include <llvm/IR/Intrinsics.h>

#include "devices/codegen/gpu/dialect.h"
#include "devices/codegen/gpu/parameters.h"
#include "devices/codegen/llvm_state.h"

namespace frit::codegen::gpu {
namespace {

/// Each argument keeps its bits, and takes the type that the intrinsic wants.
llvm::Value* call(Builder& builder, std::string_view name, std::vector<llvm::Value*> arguments,
                  llvm::ArrayRef<llvm::Type*> overloads = {}) {
  LlvmState& state = builder.llvm();
  llvm::Function* intrinsic = llvm::Intrinsic::getOrInsertDeclaration(
      &state.module, llvm::Intrinsic::lookupIntrinsicID(name), overloads);
  for (unsigned i = 0; i < arguments.size(); ++i)
    arguments[i] = state.ir.CreateBitCast(arguments[i], intrinsic->getArg(i)->getType());
  return state.ir.CreateCall(intrinsic, arguments);
}

std::array<Value, 4> fields_of(Builder& builder, llvm::Value* whole, DType dtype) {
  std::array<Value, 4> fields;
  for (unsigned i = 0; i < fields.size(); ++i)
    fields[i] = {builder, builder.llvm().ir.CreateExtractValue(whole, i), dtype};
  return fields;
}

Pointer launch_memory(Builder& builder) {
  LlvmState& state = builder.llvm();
  llvm::ArrayType* type = llvm::ArrayType::get(state.ir.getInt8Ty(), 0);
  const auto declare = [&] {
    auto* array = new llvm::GlobalVariable(
        state.module, type, false, llvm::GlobalValue::ExternalLinkage, nullptr, "launch_memory", nullptr,
        llvm::GlobalValue::NotThreadLocal, LlvmState::shared_address_space);
    array->setAlignment(llvm::Align(wide_bytes));
    return array;
  };
  return {builder, state.module.getOrInsertGlobal("launch_memory", type, declare), DType::u8};
}

void copy(Pointer to, Pointer from, Value exists) {
  Builder& builder = exists.builder();
  const Value bytes = select(exists, builder.constant(wide_bytes, DType::u32), 0);
  call(builder, "llvm.nvvm.cp.async.cg.shared.global.16.s", {to.raw(), from.raw(), bytes.raw()});
}

void commit(Builder& builder) { call(builder, "llvm.nvvm.cp.async.commit.group", {}); }

void await(Builder& builder, int groups) {
  call(builder, "llvm.nvvm.cp.async.wait.group", {builder.constant(groups, DType::u32).raw()});
}

std::array<Value, 4> load_matrices(Pointer line, bool transposes_halves) {
  const std::string_view name = transposes_halves ? "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16"
                                                  : "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16";
  return fields_of(line.builder(), call(line.builder(), name, {line.raw()}, line.raw()->getType()),
                   DType::u32);
}

Value pack(Value low, Value high, DType dtype) {
  Builder& builder = low.builder();
  llvm::Value* pair = call(builder, dtype == DType::f16 ? "llvm.nvvm.ff2f16x2.rn" : "llvm.nvvm.ff2bf16x2.rn",
                           {high.raw(), low.raw()});
  return {builder, builder.llvm().ir.CreateBitCast(pair, builder.llvm().ir.getInt32Ty()), DType::u32};
}

Value round_to_tf32(Value word) {
  return {word.builder(), call(word.builder(), "llvm.nvvm.f2tf32.rna", {word.raw()}), DType::u32};
}

std::array<Value, 4> multiply(const ir::TensorUnit& unit, std::span<const Value, 4> left,
                              std::span<const Value, 2> right, const std::array<Value, 4>& sums) {
  std::vector<llvm::Value*> arguments;
  for (const std::span<const Value> operand : std::array<std::span<const Value>, 3>{left, right, sums}) {
    for (const Value& word : operand) arguments.push_back(word.raw());
  }
  Builder& builder = sums[0].builder();
  return fields_of(builder, call(builder, unit.intrinsic, std::move(arguments)), unit.dtype);
}

}  // namespace

const TensorCores nvptx_tensor_cores = {.launch_memory = launch_memory,
                                        .copy = copy,
                                        .commit = commit,
                                        .await = await,
                                        .load_matrices = load_matrices,
                                        .pack = pack,
                                        .round_to_tf32 = round_to_tf32,
                                        .multiply = multiply};

}  // namespace frit::codegen::gpu
