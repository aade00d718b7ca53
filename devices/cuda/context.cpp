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
  CUstream stream = nullptr;
  driver().create_stream(&stream, CU_STREAM_NON_BLOCKING);
  stream_ = own(stream, driver().destroy_stream);
}

}  // namespace frit::devices::cuda
