#pragma once

#include "devices/codegen/builder.h"

namespace frit::codegen::gpu {

/// What the schedules ask of a device, for one block.
inline constexpr int max_block_threads = 512;
inline constexpr int max_shared_bytes = 48 << 10;

using KernelBody = std::function<void(Pointer parameters)>;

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
};

/// `Dialect::shuffle_xor` for any dtype.
Value exchange(const Dialect& dialect, Value value, Value bits);

extern const Dialect nvptx;
/// For Level Zero. A kernel's only argument is the u64 address of its parameters, so a command list that is
/// closed can still be given new ones.
extern const Dialect spirv;

}  // namespace frit::codegen::gpu
