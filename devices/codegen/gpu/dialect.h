#pragma once

#include "devices/codegen/builder.h"

namespace frit::codegen::gpu {

/// All that the GPU schedules need from an instruction set. Blocks have one dimension, and whole warps.
struct Dialect {
  int warp_width;

  /// Promises that no block of the kernel being defined has more threads, which sets its register budget.
  void (*limit_threads)(Builder& builder, int threads);

  /// The thread's place in its block, as i32.
  Value (*thread_index)(Builder& builder);
  /// The block's place in the launch, as i64. A launch may have more blocks than its geometry asks for.
  Value (*block_index)(Builder& builder);

  /// A new array, aligned to 16 bytes, that a block's threads share.
  Pointer (*shared_array)(Builder& builder, DType element, int count);
  /// Waits for the whole block, and orders its memory accesses.
  void (*barrier)(Builder& builder);
  /// The u32 `word` of the thread whose place in the warp differs by the i32 `bits`. The whole warp calls it.
  Value (*shuffle_xor)(Value word, Value bits);
};

extern const Dialect nvptx;

}  // namespace frit::codegen::gpu
