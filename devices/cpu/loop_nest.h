#pragma once

#include <cstdint>
#include <string_view>

#include "devices/codegen/builder.h"
#include "devices/cpu/hardware.h"
#include "devices/cpu/loop_shape.h"

// The generated loops of the map, rows and columns forms. A generated function takes a range of outer points,
// in row-major order, so threads can divide a launch anywhere without changing a result.

namespace frit::devices::cpu {

/// With `streams`, stores bypass the cache.
using KernelFunction = void(const ir::Word* arguments, std::int64_t begin, std::int64_t end,
                            std::byte* scratch, std::int64_t scratch_row_bytes, std::uint64_t streams);

struct LoopOptions {
  bool may_stream = false;  ///< The operands may be larger than the cache, as a tile's are not.
  /// A store writes its last vector whole. There must be room for it, and nothing there to keep.
  bool overruns = false;
  bool is_hot =
      false;  ///< Its operands are in cache, so wider vectors repay the time that they take to compile.
};

void define_kernel(codegen::Builder& builder, std::string_view name, const ir::Kernel& kernel,
                   const Hardware& hardware, LoopOptions options);

}  // namespace frit::devices::cpu
