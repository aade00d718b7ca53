// A block is a work-group, and a warp is a sub-group.

#include <array>

#include "devices/codegen/gpu/dialect.h"
#include "devices/codegen/llvm_state.h"

namespace frit::codegen::gpu {
namespace {

constexpr int warp_width = instruction_sets::spirv.lanes;

/// Calls a function of OpenCL C by its mangled name, which LLVM turns into the SPIR-V instruction.
Value built_in(Builder& builder, std::string_view name, std::span<const Value> arguments,
               std::optional<DType> result = std::nullopt) {
  const Value value = builder.intrinsic(name, arguments, result);
  builder.llvm().module.getFunction(name)->setConvergent();
  return value;
}

void define_kernel(Builder& builder, std::string_view name, int /*parameter_count*/, int /*max_threads*/,
                   const KernelBody& body) {
  builder.define(name, 1,
                 [&](std::span<const Value> address) { body(builder.pointer(address[0], DType::u64)); });
  LlvmState& state = builder.llvm();
  llvm::Function* kernel = state.module.getFunction(name);
  kernel->setCallingConv(llvm::CallingConv::SPIR_KERNEL);
  llvm::Metadata* width = llvm::ConstantAsMetadata::get(state.ir.getInt32(warp_width));
  kernel->setMetadata("intel_reqd_sub_group_size", llvm::MDNode::get(state.context, width));
}

// Not the local id, since a driver may deal those out to sub-groups in any way.
Value thread_index(Builder& builder) {
  const Value warp = built_in(builder, "_Z16get_sub_group_idv", {}, DType::i32);
  return (warp * warp_width) + built_in(builder, "_Z22get_sub_group_local_idv", {}, DType::i32);
}

// Blocks that do not fit in one line of the grid continue on the next.
Value block_index(Builder& builder) {
  const auto read = [&](const char* name, int dimension) {
    return built_in(builder, name, std::array{builder.constant(dimension, DType::u32)}, DType::i64);
  };
  const Value line = read("_Z12get_group_idj", 1);
  const Value start = line * read("_Z14get_num_groupsj", 0);
  return start + read("_Z12get_group_idj", 0);
}

void barrier(Builder& builder) {
  constexpr int local_and_global_fences = 3;
  built_in(builder, "_Z7barrierj", std::array{builder.constant(local_and_global_fences, DType::u32)});
}

Value shuffle_xor(Value word, Value bits) {
  return built_in(word.builder(), "_Z27intel_sub_group_shuffle_xorjj", std::array{word, bits}, DType::u32);
}

}  // namespace

const Dialect spirv = {.set = instruction_sets::spirv,
                       .define_kernel = define_kernel,
                       .thread_index = thread_index,
                       .block_index = block_index,
                       .barrier = barrier,
                       .shuffle_xor = shuffle_xor};

}  // namespace frit::codegen::gpu
