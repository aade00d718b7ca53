#include <array>
#include <string>

#include "devices/codegen/gpu/dialect.h"
#include "devices/codegen/llvm_state.h"

namespace frit::codegen::gpu {
namespace {

constexpr int warp_width = instruction_sets::sm_70.lanes;

Value special_register(Builder& builder, const std::string& name) {
  return builder.intrinsic("llvm.nvvm.read.ptx.sreg." + name, {}, DType::u32);
}

void define_kernel(Builder& builder, std::string_view name, int parameter_count, int max_threads,
                   const KernelBody& body) {
  // One array that is passed by value, which a thread can index without a copy of its own.
  LlvmState& state = builder.llvm();
  builder.define(name, std::array<llvm::Type*, 1>{state.ir.getPtrTy()},
                 [&](std::span<const Value> array) { body({builder, array[0].raw(), DType::u64}); });
  llvm::Function* kernel = state.module.getFunction(name);
  kernel->addParamAttr(0, llvm::Attribute::getWithByValType(
                              state.context, llvm::ArrayType::get(state.ir.getInt64Ty(), parameter_count)));
  kernel->addParamAttr(0, llvm::Attribute::getWithAlignment(state.context, llvm::Align(8)));
  kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  kernel->addFnAttr("nvvm.maxntid", std::to_string(max_threads));
  // Otherwise the assembler spills a few registers to make room for one more block.
  kernel->addFnAttr("nvvm.minctasm", "1");
}

Value thread_index(Builder& builder) { return convert(special_register(builder, "tid.x"), DType::i32); }

// Blocks that do not fit in one line of the grid continue on the next.
Value block_index(Builder& builder) {
  const auto read = [&](const char* name) { return convert(special_register(builder, name), DType::i64); };
  return (read("ctaid.y") * read("nctaid.x")) + read("ctaid.x");
}

void barrier(Builder& builder) {
  builder.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", std::array{builder.constant(0, DType::i32)});
}

Value shuffle_xor(Value word, Value bits) {
  const Value every_thread = bits.like(-1);
  const Value last_thread = bits.like(warp_width - 1);
  return word.builder().intrinsic("llvm.nvvm.shfl.sync.bfly.i32",
                                  std::array{every_thread, word, bits, last_thread}, DType::u32);
}

constexpr Dialect dialect_of(const InstructionSet& set, const TensorCores* tensor_cores) {
  return {.set = set,
          .define_kernel = define_kernel,
          .thread_index = thread_index,
          .block_index = block_index,
          .barrier = barrier,
          .shuffle_xor = shuffle_xor,
          .tensor_cores = tensor_cores};
}

}  // namespace

const Dialect nvptx_sm_70 = dialect_of(instruction_sets::sm_70, nullptr);
const Dialect nvptx_sm_80 = dialect_of(instruction_sets::sm_80, &nvptx_tensor_cores);

}  // namespace frit::codegen::gpu
