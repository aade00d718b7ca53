#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include <frit/export.h>

namespace frit {

/// The base of everything that Frit throws.
class FRIT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A call broke a rule that can be checked at once. Nothing was queued.
class FRIT_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A device is unavailable, or its driver or compiler reported a failure.
class FRIT_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A queued op failed when it ran. The message names the first cause and its op.
class FRIT_API ExecutionError : public Error {
 public:
  using Error::Error;
};

/// The same, where the first cause is that the device had no room.
class FRIT_API OutOfMemoryError : public ExecutionError {
 public:
  using ExecutionError::ExecutionError;
};

/// A call on the server did not complete: something threw, or the server cannot take the call.
class FRIT_API CallError : public Error {
 public:
  explicit CallError(const std::string& message, std::exception_ptr cause = nullptr)
      : Error(message), cause_(std::move(cause)) {}

  /// The original exception, if there was one.
  const std::exception_ptr& cause() const { return cause_; }

 private:
  std::exception_ptr cause_;
};

/// The value of a call on the server, or why there is none.
template <class T>
class [[nodiscard]] CallResult {
 public:
  using Value = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

  CallResult(Value value) : state_(std::in_place_index<0>, std::move(value)) {}
  CallResult(CallError error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool has_value() const { return state_.index() == 0; }
  explicit operator bool() const { return has_value(); }
  const CallError& error() const { return std::get<1>(state_); }

  /// Takes the value out. Without one, throws the original exception, or else the `CallError`.
  T value() {
    if (!has_value() && error().cause()) std::rethrow_exception(error().cause());
    if (!has_value()) throw CallError(error());
    if constexpr (!std::is_void_v<T>) return std::get<0>(std::move(state_));
  }

 private:
  std::variant<Value, CallError> state_;
};

}  // namespace frit
