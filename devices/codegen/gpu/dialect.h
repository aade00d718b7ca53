#pragma once

#include <array>
#include <span>

#include "devices/codegen/builder.h"

namespace frit::codegen::gpu {

/// What the schedules ask of a device, for one block.
inline constexpr int max_block_threads = 512;
inline constexpr int max_shared_bytes = 48 << 10;
/// The same with `TensorCores::launch_memory`. It leaves room for a few small arrays on every card.
inline constexpr int max_launch_shared_bytes = 98 << 10;

using KernelBody = std::function<void(Pointer parameters)>;

/// The instructions that feed and run a set's `tensor_units`. The whole warp calls each. A word is a u32.
///
/// Registers hold matrices of 8 lines of 16 bytes. Thread `t` has word `t % 4` of line `t / 4`.
struct TensorCores {
  /// Shared memory of the size that the launch gives, which may be more than `max_shared_bytes`.
  Pointer (*launch_memory)(Builder& builder);

  /// Starts to copy 16 aligned bytes from main to shared memory, or else zeros. The warp need not be whole.
  void (*copy)(Pointer to, Pointer from, Value exists);
  /// Makes a group of the thread's copies since the last.
  void (*commit)(Builder& builder);
  /// Waits until the thread has at most that many groups under way. Others see them after a barrier.
  void (*await)(Builder& builder, int groups);

  /// Four matrices from shared memory. Thread `t` gives line `t % 8` of matrix `t / 8`.
  std::array<Value, 4> (*load_matrices)(Pointer line, bool transposes_halves);
  /// Two f32, rounded to f16 or bf16, as a word.
  Value (*pack)(Value low, Value high, DType dtype);
  /// Of the bits of an f32.
  Value (*round_to_tf32)(Value word);
  /// The lines of `left` are the upper and the lower rows, for each half of the depth. Those of `right` are
  /// the columns, for each half. A thread's sums are two neighbouring columns of an upper and a lower row.
  std::array<Value, 4> (*multiply)(const ir::TensorUnit& unit, std::span<const Value, 4> left,
                                   std::span<const Value, 2> right, const std::array<Value, 4>& sums);
};

/// All that the GPU schedules need from an instruction set. Blocks have one dimension, and whole warps.
struct Dialect {
  const InstructionSet& set;

  int warp_width() const { return set.lanes; }

  /// Defines a kernel that takes an array of u64 parameters. No block of it has more than `max_threads`,
  /// which sets its register budget.
  void (*define_kernel)(Builder& builder, std::string_view name, int parameter_count, int max_threads,
                        const KernelBody& body);

  /// The thread's place in its block, as i32.
  Value (*thread_index)(Builder& builder);
  /// The block's place in the launch, as i64. A launch may have more blocks than its geometry asks for.
  Value (*block_index)(Builder& builder);

  /// Waits for the whole block, and orders its memory accesses.
  void (*barrier)(Builder& builder);
  /// The u32 `word` of the thread whose place in the warp differs by the i32 `bits`. The whole warp calls it.
  Value (*shuffle_xor)(Value word, Value bits);

  const TensorCores* tensor_cores = nullptr;
  /// The most that a launch may pass.
  int max_parameter_bytes = 32 << 10;
};

/// `Dialect::shuffle_xor` for any dtype.
Value exchange(const Dialect& dialect, Value value, Value bits);

extern const TensorCores nvptx_tensor_cores;

extern const Dialect nvptx_sm_70;
extern const Dialect nvptx_sm_80;
/// For Level Zero. A kernel's only argument is the u64 address of its parameters, so a command list that is
/// closed can still be given new ones.
extern const Dialect spirv;
extern const Dialect amdgcn_wave32;
extern const Dialect amdgcn_wave64;

}  // namespace frit::codegen::gpu
