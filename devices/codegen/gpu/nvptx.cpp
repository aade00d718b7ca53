#include <array>
#include <string>

#include "devices/codegen/gpu/dialect.h"
#include "devices/codegen/llvm_state.h"

namespace frit::codegen::gpu {
namespace {

constexpr int warp_width = 32;
constexpr unsigned shared_address_space = 3;

Value special_register(Builder& builder, const std::string& name) {
  return builder.intrinsic("llvm.nvvm.read.ptx.sreg." + name, {}, DType::u32);
}

void limit_threads(Builder& builder, int threads) {
  builder.llvm().ir.GetInsertBlock()->getParent()->addFnAttr("nvvm.maxntid", std::to_string(threads));
}

Value thread_index(Builder& builder) { return convert(special_register(builder, "tid.x"), DType::i32); }

// Blocks that do not fit in one line of the grid continue on the next.
Value block_index(Builder& builder) {
  const auto read = [&](const char* name) { return convert(special_register(builder, name), DType::i64); };
  return (read("ctaid.y") * read("nctaid.x")) + read("ctaid.x");
}

Pointer shared_array(Builder& builder, DType element, int count) {
  LlvmState& state = builder.llvm();
  llvm::ArrayType* type = llvm::ArrayType::get(state.ir.getInt8Ty(), std::int64_t{count} * size_of(element));
  auto* array = new llvm::GlobalVariable(state.module, type, false, llvm::GlobalValue::InternalLinkage,
                                         llvm::UndefValue::get(type), "shared", nullptr,
                                         llvm::GlobalValue::NotThreadLocal, shared_address_space);
  array->setAlignment(llvm::Align(16));
  return {builder, array, element};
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

}  // namespace

const Dialect nvptx = {.warp_width = warp_width,
                       .limit_threads = limit_threads,
                       .thread_index = thread_index,
                       .block_index = block_index,
                       .shared_array = shared_array,
                       .barrier = barrier,
                       .shuffle_xor = shuffle_xor};

}  // namespace frit::codegen::gpu
