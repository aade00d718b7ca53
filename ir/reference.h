#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/window.h"

// The reference interpreter: the definition of every op, an element at a time. It shares nothing with the
// planner or the code generator, and it is written to be obviously right, never to be fast.

namespace frit::ir {

/// The bytes of one storage, on the host.
using HostStorage = std::vector<std::byte>;

/// Runs one op on the window's slots. If it meets an index that is out of range, it returns that index and
/// writes nothing. Float sums and products accumulate in long double.
std::optional<std::int64_t> interpret(const Window& window, const OpRecord& op, std::span<HostStorage> slots);

}  // namespace frit::ir
