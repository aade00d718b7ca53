#include "devices/cuda/context.h"

namespace frit::devices::cuda {

Context::Context(CUdevice device) : device_(device) { driver().retain_context(&context_, device); }
Context::~Context() { warn_unless_done(driver().release_context.attempt(device_), "release a context"); }

ContextScope::ContextScope(CUcontext context) { check_status(enter(context), "cuCtxPushCurrent"); }

ContextScope::ContextScope(CUcontext context, std::nothrow_t /*tag*/) noexcept {
  warn_unless_done(enter(context), "switch contexts");
}

CUresult ContextScope::enter(CUcontext context) noexcept {
  const CUresult status = driver().push_context.attempt(context);
  is_entered_ = status == CUDA_SUCCESS;
  if (is_entered_) exchange_capture_mode();
  return status;
}

void ContextScope::exchange_capture_mode() noexcept {
  warn_unless_done(driver().exchange_capture_mode.attempt(&other_mode_), "set the thread's capture mode");
}

ContextScope::~ContextScope() {
  if (!is_entered_) return;
  exchange_capture_mode();
  CUcontext popped = nullptr;
  warn_unless_done(driver().pop_context.attempt(&popped), "restore the thread's context");
}

Queue::Queue(CUdevice device) : context_(device) {
  const ContextScope scope = enter();
  for (Rail rail = 0; rail < max_rails; ++rail) {
    owned_streams_[rail] = create_stream();
    streams_[rail] = owned_streams_[rail].get();
  }
}

Owned<CUstream> Queue::create_stream() const {
  CUstream stream = nullptr;
  driver().create_stream(&stream, CU_STREAM_NON_BLOCKING);
  return own(stream, driver().destroy_stream);
}

Owned<CUevent> Queue::create_event(CUevent_flags flags) const {
  CUevent event = nullptr;
  driver().create_event(&event, flags);
  return own(event, driver().destroy_event);
}

void Queue::wait_for_all() const {
  for (CUstream stream : streams_) driver().wait_for_stream(stream);
}

}  // namespace frit::devices::cuda
