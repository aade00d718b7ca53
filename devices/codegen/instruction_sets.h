#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "ir/target.h"

// One row for each instruction set that Frit generates code for.

// NOLINTBEGIN(readability-identifier-naming): LLVM's names, without its headers
extern "C" {
void LLVMInitializeAMDGPUTargetInfo();
void LLVMInitializeAMDGPUTarget();
void LLVMInitializeAMDGPUTargetMC();
void LLVMInitializeAMDGPUAsmPrinter();
void LLVMInitializeNVPTXTargetInfo();
void LLVMInitializeNVPTXTarget();
void LLVMInitializeNVPTXTargetMC();
void LLVMInitializeNVPTXAsmPrinter();
void LLVMInitializeSPIRVTargetInfo();
void LLVMInitializeSPIRVTarget();
void LLVMInitializeSPIRVTargetMC();
void LLVMInitializeSPIRVAsmPrinter();
}
// NOLINTEND(readability-identifier-naming)

namespace frit::codegen {

/// What a machine does in one instruction. Code for the others spells it out, since there is no library to
/// call.
struct Instructions {
  bool fma = true;
  bool rounding = true;        ///< Floor and its kin.
  bool f16_conversion = true;  ///< To and from f32.
  bool ldexp = false;          ///< As AVX-512 has it.
  bool f32_extremes = false;   ///< `ieee_minimum` and `ieee_maximum`.
  int min_masked_bytes = 8;    ///< The smallest element that a vector load can mask.
  /// An intrinsic that rounds two f32 to the upper and the lower half of a word, subnormal numbers included.
  std::string_view bf16_pair;
};

enum class Output : std::uint8_t { object_file, assembly, spirv, code_object };

/// A unit that only some processors of an instruction set have.
struct Extension {
  std::string_view feature;  ///< As LLVM names it.
  ir::MatrixUnit unit;
  std::string_view processors;  ///< What the names start with of those on which it pays.
};

struct InstructionSet {
  std::string_view triple;                        ///< Empty for the host's.
  std::array<void (*)(), 4> llvm_initializers{};  ///< Likewise.
  Output output = Output::object_file;
  unsigned global_address_space = 0;
  unsigned constant_address_space = 0;
  std::string_view device_scope = "device";  ///< LLVM's name for atomics that all of a device's threads see.

  int lanes = 0;  ///< Of f32 in a vector register, or the threads of a warp.
  Instructions instructions;
  std::array<ir::MatrixUnit, 3> matrix_units;
  std::span<const Extension> extensions;
  std::span<const ir::TensorUnit> tensor_units;
};

namespace instruction_sets {

/// A tile of plain multiply-adds, which takes three quarters of a processor's vector registers.
constexpr std::array<ir::MatrixUnit, 3> vector_tiles(int lanes, int vectors) {
  return {{{DType::f32, 6, vectors * lanes},
           {DType::f64, 6, vectors * lanes / 2},
           {DType::i32, 6, vectors * lanes}}};
}
inline constexpr std::array<ir::MatrixUnit, 3> thread_tiles = {
    {{DType::f32, 4, 4}, {DType::f64, 4, 4}, {DType::i32, 4, 4}}};

inline constexpr InstructionSet sse2 = {
    .lanes = 4,
    .instructions = {.fma = false, .rounding = false, .f16_conversion = false, .min_masked_bytes = 16},
    .matrix_units = vector_tiles(4, 2)};

inline constexpr InstructionSet avx2 = {
    .lanes = 8, .instructions = {.min_masked_bytes = 4}, .matrix_units = vector_tiles(8, 2)};

// On Intel's processors, the instruction for bf16 takes longer than the two multiply-adds that it stands for.
inline constexpr auto avx512_dots = std::to_array<Extension>({
    {"avx512bf16", {DType::f32, 6, 64, {DType::bf16, DType::bf16}}, "znver"},
    {"avx512vnni", {DType::i32, 6, 64, {DType::u8, DType::i8}}},
    {"avx512vnni", {DType::i32, 6, 64, {DType::i8, DType::i8}}},
});

inline constexpr InstructionSet avx512 = {.lanes = 16,
                                          .instructions = {.ldexp = true, .min_masked_bytes = 1},
                                          .matrix_units = vector_tiles(16, 4),
                                          .extensions = avx512_dots};

inline constexpr auto neon_dots = std::to_array<Extension>({
    {"bf16", {DType::f32, 6, 16, {DType::bf16, DType::bf16}}},
    {"i8mm", {DType::i32, 6, 16, {DType::u8, DType::i8}}},
    {"dotprod", {DType::i32, 6, 16, {DType::i8, DType::i8}}},
});

inline constexpr InstructionSet neon = {.lanes = 4,
                                        .instructions = {.f32_extremes = true, .min_masked_bytes = 16},
                                        .matrix_units = vector_tiles(4, 4),
                                        .extensions = neon_dots};

inline constexpr InstructionSet sm_70 = {
    .triple = "nvptx64-nvidia-cuda",
    .llvm_initializers = {LLVMInitializeNVPTXTargetInfo, LLVMInitializeNVPTXTarget,
                          LLVMInitializeNVPTXTargetMC, LLVMInitializeNVPTXAsmPrinter},
    .output = Output::assembly,
    .global_address_space = 1,
    .constant_address_space = 1,
    .lanes = 32,
    .matrix_units = thread_tiles};

inline constexpr auto mma_units = std::to_array<ir::TensorUnit>({
    {DType::f32, {DType::f16, DType::f16}, Precision::f16, "llvm.nvvm.mma.m16n8k16.row.col.f32.f32"},
    {DType::f32, {DType::bf16, DType::bf16}, Precision::bf16, "llvm.nvvm.mma.m16n8k16.row.col.bf16"},
    {DType::f32, {DType::f32, DType::f32}, Precision::tf32, "llvm.nvvm.mma.m16n8k8.row.col.tf32"},
    {DType::i32, {DType::i8, DType::i8}, Precision::exact, "llvm.nvvm.mma.m16n8k32.row.col.s8"},
    {DType::i32, {DType::u8, DType::i8}, Precision::exact, "llvm.nvvm.mma.m16n8k32.row.col.u8.s8"},
});

inline constexpr InstructionSet sm_80 = [] {
  InstructionSet set = sm_70;
  set.instructions.bf16_pair = "llvm.nvvm.ff2bf16x2.rn";
  set.instructions.f32_extremes = true;
  set.tensor_units = mma_units;
  return set;
}();

inline constexpr InstructionSet spirv = {
    .triple = "spirv64v1.2-unknown-unknown",
    .llvm_initializers = {LLVMInitializeSPIRVTargetInfo, LLVMInitializeSPIRVTarget,
                          LLVMInitializeSPIRVTargetMC, LLVMInitializeSPIRVAsmPrinter},
    .output = Output::spirv,
    .global_address_space = 1,
    .constant_address_space = 2,
    .lanes = 16,  // The one size of sub-group that every Intel GPU has.
    .matrix_units = thread_tiles};

/// AMD's GPUs for compute have waves of 64 threads, and those for graphics waves of 32.
constexpr InstructionSet amdgcn(int wave_width) {
  return {.triple = "amdgcn-amd-amdhsa",
          .llvm_initializers = {LLVMInitializeAMDGPUTargetInfo, LLVMInitializeAMDGPUTarget,
                                LLVMInitializeAMDGPUTargetMC, LLVMInitializeAMDGPUAsmPrinter},
          .output = Output::code_object,
          .global_address_space = 1,
          .constant_address_space = 4,
          .device_scope = "agent",
          .lanes = wave_width,
          .matrix_units = thread_tiles};
}
inline constexpr InstructionSet wave32 = amdgcn(32);
inline constexpr InstructionSet wave64 = amdgcn(64);

inline constexpr std::array all = {&sse2, &avx2, &avx512, &neon, &sm_70, &sm_80, &spirv, &wave32, &wave64};

}  // namespace instruction_sets

/// What LLVM generates code for.
struct Machine {
  const InstructionSet* set = nullptr;
  std::string processor;
  std::string features;
};

}  // namespace frit::codegen
