#pragma once

#include <atomic>
#include <initializer_list>
#include <optional>
#include <string>

#include "support/exit.h"

namespace frit {

/// A vendor's library, loaded at run time. It is never unloaded, because it runs threads of its own.
class SharedLibrary {
 public:
  /// Loads the first of the files that exists. Throws `DeviceError` if none does.
  explicit SharedLibrary(std::initializer_list<const char*> files);

  /// Throws `DeviceError` if the library has no such function.
  void* find(const char* symbol) const;

 private:
  void* handle_ = nullptr;
  std::string file_;
};

/// Throws `DeviceError` unless a status is success. There is one for each library's status type,
/// which g++ would export unless told not to.
template <class Status>
[[gnu::visibility("hidden")]] void check_status(Status status, const char* call);

/// What the functions of a library give once the process is exiting, and they may no longer be called. A
/// library has none if it does not tear itself down. Otherwise its `check_status` calls
/// `require_not_exiting`.
template <class Status>
inline constexpr std::optional<Status> status_after_exit = std::nullopt;

template <class Signature>
class LibraryFunction;

/// A function of a `SharedLibrary` whose status is always checked.
template <class Status, class... Parameters>
class LibraryFunction<Status(Parameters...)> {
 public:
  LibraryFunction(const SharedLibrary& library, const char* symbol)
      : function_(reinterpret_cast<Status (*)(Parameters...)>(library.find(symbol))), symbol_(symbol) {}

  const char* symbol() const { return symbol_; }

  void operator()(Parameters... arguments) const { check_status(attempt(arguments...), symbol_); }
  /// For callers to whom some failure is an answer.
  [[nodiscard]] Status attempt(Parameters... arguments) const {
    if constexpr (!status_after_exit<Status>) {
      return function_(arguments...);
    } else {
      const LibraryCall call;
      if (!call) return *status_after_exit<Status>;
      const Status status = function_(arguments...);
      // A function's first call is where a library registers more exit handlers.
      if (!was_called_.load(std::memory_order_relaxed) && !was_called_.exchange(true)) renew_exit_handler();
      return status;
    }
  }

 private:
  Status (*function_)(Parameters...);
  const char* symbol_;
  mutable std::atomic<bool> was_called_ = false;
};

// Declares a member for a function of the `library` member. The vendors' headers rename most functions to a
// versioned symbol by macro, and that name is the one that matches the declared signature.
#define FRIT_SYMBOL_OF(function) #function
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name.
#define FRIT_IMPORT(member, function) \
  ::frit::LibraryFunction<decltype(function)> member { library, FRIT_SYMBOL_OF(function) }
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace frit
