#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <ATen/core/stack.h>

namespace c10 {
class OperatorHandle;
}

namespace torch_frit {

/// Has the CPU's kernel run an op, and counts that.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack& stack, std::string_view reason);

/// Warns the first time for each name.
void count_fallback(const std::string& name, std::string_view reason);

std::map<std::string, std::int64_t> counted_fallbacks();

}  // namespace torch_frit
