#pragma once

#include <memory>
#include <type_traits>

#include "devices/cuda/driver.h"

namespace frit::devices::cuda {

/// A reference to a device's primary context, which Frit shares with every other CUDA user in the process.
class Context {
 public:
  explicit Context(CUdevice device);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  CUcontext get() const { return context_; }

 private:
  CUdevice device_;
  CUcontext context_ = nullptr;
};

/// Makes a context current until the end of the scope. Callers' threads do Frit's work, and keep their own.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) { driver().push_context(context); }
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
};

/// Destroys an object of a context, from any thread, once the work on the `user` stream is done with it.
template <class Handle>
struct Destroy {
  const Function<CUresult(Handle)>* destroy = nullptr;
  CUcontext context = nullptr;
  CUstream user = nullptr;

  void operator()(Handle handle) const noexcept {
    CUresult status = driver().push_context.attempt(context);
    if (status == CUDA_SUCCESS) {
      if (user != nullptr) warn_unless_done(driver().wait_for_stream.attempt(user), "finish queued work");
      warn_unless_done(destroy->attempt(handle), "destroy an object");
      CUcontext popped = nullptr;
      status = driver().pop_context.attempt(&popped);
    }
    warn_unless_done(status, "switch contexts");
  }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

/// A stream that does not synchronise with the default one, and its context.
class Queue {
 public:
  explicit Queue(CUdevice device);

  CUstream stream() const { return stream_.get(); }
  CUcontext context() const { return context_.get(); }
  [[nodiscard]] ContextScope enter() const { return ContextScope(context()); }

  /// Owns an object that the driver keeps alive for queued work.
  template <class Handle>
  Owned<Handle> own(Handle handle, const Function<CUresult(Handle)>& destroy) const {
    return {handle, {.destroy = &destroy, .context = context()}};
  }

  /// The deleter for an object that must outlive queued work: it waits first.
  template <class Handle>
  Destroy<Handle> destroy_past_work(const Function<CUresult(Handle)>& destroy) const {
    return {.destroy = &destroy, .context = context(), .user = stream()};
  }

 private:
  Context context_;
  Owned<CUstream> stream_;
};

}  // namespace frit::devices::cuda
