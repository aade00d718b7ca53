#include "devices/cuda/context.h"

namespace frit::devices::cuda {

Context::Context(CUdevice device) : device_(device) { driver().retain_context(&context_, device); }
Context::~Context() { warn_unless_done(driver().release_context.attempt(device_), "release a context"); }

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  warn_unless_done(driver().pop_context.attempt(&popped), "restore the thread's context");
}

Queue::Queue(CUdevice device) : context_(device) {
  const ContextScope scope = enter();
  for (Lane lane = 0; lane < max_lanes; ++lane) {
    driver().create_stream(&streams_[lane], CU_STREAM_NON_BLOCKING);
    owned_streams_[lane] = own(streams_[lane], driver().destroy_stream);
  }
}

Owned<CUevent> Queue::create_event() const {
  CUevent event = nullptr;
  driver().create_event(&event, CU_EVENT_DISABLE_TIMING);
  return own(event, driver().destroy_event);
}

void Queue::wait_for_all() const {
  for (CUstream stream : streams_) driver().wait_for_stream(stream);
}

}  // namespace frit::devices::cuda
