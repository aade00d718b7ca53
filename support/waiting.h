#pragma once

#include <cstdint>
#include <functional>

#include "support/deadline.h"

namespace frit {

/// Whether the host's `WaitHandler` gets a chance to end a wait with an exception.
enum class Interruption : std::uint8_t { allowed, barred };

/// Calls `wait_until` until it returns true, through the host's handler if there is one.
void wait_as_host_likes(const std::function<bool(Deadline)>& wait_until, Interruption interruption);

}  // namespace frit
