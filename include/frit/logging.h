#pragma once

#include <functional>
#include <string_view>

#include <frit/export.h>

namespace frit {

/// Sets the least severe level that is logged: 0 info, 1 warning (the default), 2 error, 3 fatal.
/// Any thread may call it at any time. `FRIT_LOG_LEVEL` gives the first value.
FRIT_API void set_log_level(int level);

/// The same, by name or by number.
FRIT_API void set_log_level(std::string_view level);

/// Gets each message with its level, and no prefix or line end. It is called on any thread, one call at a
/// time, and must not call Frit. What it throws is dropped.
using LogSink = std::function<void(int level, std::string_view message)>;

/// An empty sink, the default, stands for stderr. When this returns, the previous one is no longer in use.
FRIT_API void set_log_sink(LogSink sink);

}  // namespace frit
