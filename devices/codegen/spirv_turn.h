#pragma once

#include <mutex>

namespace frit::codegen {

/// LLVM emits SPIR-V through one static table. The holder of this lock has that table to itself, and finds it
/// as new.
std::unique_lock<std::mutex> take_spirv_turn();

}  // namespace frit::codegen
