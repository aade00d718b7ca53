#pragma once

#include <string_view>

#include <frit/export.h>

namespace frit {

/// Sets the least severe level that is written to stderr: 0 info, 1 warning (the default), 2 error, 3 fatal.
/// Any thread may call it at any time. `FRIT_LOG_LEVEL` gives the first value.
FRIT_API void set_log_level(int level);

/// The same, by name or by number.
FRIT_API void set_log_level(std::string_view level);

}  // namespace frit
