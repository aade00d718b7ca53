#pragma once

#include <memory>
#include <new>
#include <span>
#include <type_traits>

#include "devices/driver_api/driver.h"

namespace frit::devices::driver_api {

/// A reference to a device's primary context, which Frit shares with the driver's other users in the process.
template <class Driver>
class PrimaryContext {
 public:
  explicit PrimaryContext(int device) : device_(device), context_(driver<Driver>().retain_context(device)) {}
  ~PrimaryContext() {
    warn_unless_done<Driver>(driver<Driver>().release_context(device_), "release a context");
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  int device() const { return device_; }
  typename Driver::Context get() const { return context_; }

 private:
  int device_;
  typename Driver::Context context_;
};

/// Makes a context current until the end of the scope. Callers' threads do Frit's work, and keep their own.
///
/// It also relaxes the thread's capture mode. While the host program captures a stream, an allocation or a
/// wait on any thread would otherwise fail, and ruin that capture.
template <class Driver>
class ContextScope {
  using Context = typename Driver::Context;

 public:
  explicit ContextScope(Context context) { check_status(enter(context), "switching to the device"); }
  /// For destructors: logs a failure, after which the scope is false.
  ContextScope(Context context, std::nothrow_t /*tag*/) noexcept {
    warn_unless_done<Driver>(enter(context), "switch contexts");
  }
  ~ContextScope() {
    if (!is_entered_) return;
    exchange_capture_mode();
    warn_unless_done<Driver>(driver<Driver>().leave(before_), "restore the thread's context");
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  explicit operator bool() const { return is_entered_; }

 private:
  typename Driver::Status enter(Context context) noexcept {
    const auto status = driver<Driver>().enter(context, before_);
    is_entered_ = status == Driver::success;
    if (is_entered_) exchange_capture_mode();
    return status;
  }

  void exchange_capture_mode() noexcept {
    warn_unless_done<Driver>(driver<Driver>().exchange_capture_mode.attempt(&other_mode_),
                             "set the thread's capture mode");
  }

  typename Driver::ThreadState before_{};
  std::remove_const_t<decltype(Driver::relaxed_capture)> other_mode_ = Driver::relaxed_capture;
  bool is_entered_ = false;
};

template <class Driver, class Handle>
using Destructor = LibraryFunction<typename Driver::Status(Handle)>;

/// Destroys an object of a context, from any thread, once the work on the `users` streams is done with it.
template <class Driver, class Handle>
struct Destroy {
  const Destructor<Driver, Handle>* destroy = nullptr;
  typename Driver::Context context{};
  std::span<const typename Driver::Stream> users;

  void operator()(Handle handle) const noexcept {
    const ContextScope<Driver> scope(context, std::nothrow);
    if (!scope) return;
    for (const auto user : users) {
      warn_unless_done<Driver>(driver<Driver>().wait_for_stream.attempt(user), "finish queued work");
    }
    warn_unless_done<Driver>(destroy->attempt(handle), "destroy an object");
  }
};

template <class Driver, class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Driver, Handle>>;

}  // namespace frit::devices::driver_api
