#pragma once

#include <array>
#include <memory>
#include <new>
#include <span>
#include <type_traits>

#include "devices/cuda/driver.h"
#include "devices/rails.h"

namespace frit::devices::cuda {

/// A reference to a device's primary context, which Frit shares with every other CUDA user in the process.
class Context {
 public:
  explicit Context(CUdevice device);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  CUdevice device() const { return device_; }
  CUcontext get() const { return context_; }

 private:
  CUdevice device_;
  CUcontext context_ = nullptr;
};

/// Makes a context current until the end of the scope. Callers' threads do Frit's work, and keep their own.
///
/// It also relaxes the thread's capture mode. While the host program captures a stream, an allocation or a
/// wait on any thread would otherwise fail, and ruin that capture.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  /// For destructors: logs a failure, after which the scope is false.
  ContextScope(CUcontext context, std::nothrow_t /*tag*/) noexcept;
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  explicit operator bool() const { return is_entered_; }

 private:
  CUresult enter(CUcontext context) noexcept;
  void exchange_capture_mode() noexcept;

  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool is_entered_ = false;
};

/// Destroys an object of a context, from any thread, once the work on the `users` streams is done with it.
template <class Handle>
struct Destroy {
  const LibraryFunction<CUresult(Handle)>* destroy = nullptr;
  CUcontext context = nullptr;
  std::span<const CUstream> users;

  void operator()(Handle handle) const noexcept {
    const ContextScope scope(context, std::nothrow);
    if (!scope) return;
    for (CUstream user : users) {
      warn_unless_done(driver().wait_for_stream.attempt(user), "finish queued work");
    }
    warn_unless_done(destroy->attempt(handle), "destroy an object");
  }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

/// A context, and a stream for each rail. They do not synchronise with the default one.
class Queue {
 public:
  explicit Queue(CUdevice device);

  CUstream stream(Rail rail) const { return streams_[rail]; }
  CUdevice device() const { return context_.device(); }
  CUcontext context() const { return context_.get(); }
  [[nodiscard]] ContextScope enter() const { return ContextScope(context()); }

  // These need the context to be current.
  Owned<CUstream> create_stream() const;
  Owned<CUevent> create_event(CUevent_flags flags = CU_EVENT_DISABLE_TIMING) const;
  void wait_for_all() const;

  /// Owns an object that the driver keeps alive for queued work.
  template <class Handle>
  Owned<Handle> own(Handle handle, const LibraryFunction<CUresult(Handle)>& destroy) const {
    return {handle, {.destroy = &destroy, .context = context()}};
  }

  /// The deleter for an object that must outlive queued work: it waits first.
  template <class Handle>
  Destroy<Handle> destroy_past_work(const LibraryFunction<CUresult(Handle)>& destroy) const {
    return {.destroy = &destroy, .context = context(), .users = streams_};
  }

 private:
  Context context_;
  std::array<Owned<CUstream>, max_rails> owned_streams_;
  std::array<CUstream, max_rails> streams_{};
};

}  // namespace frit::devices::cuda
