#pragma once

#include <exception>
#include <string>
#include <utility>

#include <fmt/core.h>
#include <frit/error.h>

namespace frit {

/// Throws `E` with a formatted message. It stays out of line, so a check costs its caller one branch.
template <class E = InvalidArgument, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// The message of any exception, including one that is not a `std::exception`.
std::string message_of(const std::exception_ptr& exception);

}  // namespace frit
