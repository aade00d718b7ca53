// A block is a work-group, and a warp is a wave.

#include <array>
#include <string>

#include <fmt/core.h>

#include "devices/codegen/gpu/dialect.h"
#include "devices/codegen/llvm_state.h"

namespace frit::codegen::gpu {
namespace {

/// What HIP adds after a kernel's own parameters.
constexpr int implicit_bytes = 256;

Value special_register(Builder& builder, const std::string& name) {
  return builder.intrinsic("llvm.amdgcn." + name, {}, DType::u32);
}

void define_kernel(Builder& builder, std::string_view name, int parameter_count, int max_threads,
                   const KernelBody& body) {
  // One array, which a thread indexes where the launch has put it.
  LlvmState& state = builder.llvm();
  builder.define(name, std::array<llvm::Type*, 1>{state.ir.getPtrTy(state.set.constant_address_space)},
                 [&](std::span<const Value> array) { body({builder, array[0].raw(), DType::u64}); });
  llvm::Function* kernel = state.module.getFunction(name);
  kernel->addParamAttr(0, llvm::Attribute::getWithByRefType(
                              state.context, llvm::ArrayType::get(state.ir.getInt64Ty(), parameter_count)));
  kernel->addParamAttr(0, llvm::Attribute::getWithAlignment(state.context, llvm::Align(8)));
  kernel->setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
  kernel->setVisibility(llvm::GlobalValue::ProtectedVisibility);
  kernel->addFnAttr("amdgpu-flat-work-group-size", fmt::format("1,{}", max_threads));
  kernel->addFnAttr("uniform-work-group-size", "true");
}

Value thread_index(Builder& builder) {
  return convert(special_register(builder, "workitem.id.x"), DType::i32);
}

// Blocks that do not fit in one line of the grid continue on the next. Its width is the first implicit
// parameter.
Value block_index(Builder& builder) {
  LlvmState& state = builder.llvm();
  llvm::Value* implicit = state.ir.CreateCall(state.module.getOrInsertFunction(
      "llvm.amdgcn.implicitarg.ptr", state.ir.getPtrTy(state.set.constant_address_space)));
  const Value width = convert(Pointer(builder, implicit, DType::u32).load(), DType::i64);
  const Value line = convert(special_register(builder, "workgroup.id.y"), DType::i64);
  return (line * width) + convert(special_register(builder, "workgroup.id.x"), DType::i64);
}

// The instruction alone orders no memory.
void barrier(Builder& builder) {
  LlvmState& state = builder.llvm();
  const llvm::SyncScope::ID block = state.context.getOrInsertSyncScopeID("workgroup");
  state.ir.CreateFence(llvm::AtomicOrdering::Release, block);
  builder.intrinsic("llvm.amdgcn.s.barrier", {});
  state.ir.CreateFence(llvm::AtomicOrdering::Acquire, block);
}

// The instruction takes the other thread's place as an offset in bytes.
Value shuffle_xor(Value word, Value bits) {
  Builder& builder = word.builder();
  const Value other = (thread_index(builder) ^ bits) & (builder.llvm().set.lanes - 1);
  return builder.intrinsic("llvm.amdgcn.ds.bpermute", std::array{other * size_of(DType::u32), word},
                           DType::u32);
}

constexpr Dialect dialect_of(const InstructionSet& set) {
  return {.set = set,
          .define_kernel = define_kernel,
          .thread_index = thread_index,
          .block_index = block_index,
          .barrier = barrier,
          .shuffle_xor = shuffle_xor,
          .max_parameter_bytes = (4 << 10) - implicit_bytes};
}

}  // namespace

const Dialect amdgcn_wave32 = dialect_of(instruction_sets::wave32);
const Dialect amdgcn_wave64 = dialect_of(instruction_sets::wave64);

}  // namespace frit::codegen::gpu
