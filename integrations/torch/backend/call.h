#pragma once

#include <c10/core/Device.h>
#include <frit/error.h>

#include "streams.h"

// What surrounds each call that torch makes into Frit.

namespace torch_frit {

namespace detail {

class CallScope {
 public:
  CallScope();
  ~CallScope() {
    stream_.calls.store(stream_.calls.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

 private:
  StreamRecord& stream_ = current_stream();
  frit::StreamGuard guard_{stream_.stream};
};

void on_out_of_memory(const frit::OutOfMemoryError& error);

}  // namespace detail

/// Under Python, a lack of memory in `body` becomes `torch.OutOfMemoryError`.
template <class Body>
decltype(auto) with_torch_errors(const Body& body) {
  try {
    return body();
  } catch (const frit::OutOfMemoryError& error) {
    detail::on_out_of_memory(error);
    throw;
  }
}

/// The same for a body that may queue work, which goes to torch's current stream.
template <class Body>
decltype(auto) call_frit(const Body& body) {
  const detail::CallScope scope;
  return with_torch_errors(body);
}

/// Whether `FRIT_LAUNCH_BLOCKING` is set.
bool blocks_launches();

/// Under that setting, runs what the current stream has queued, and throws if that fails.
void finish_if_blocking(c10::Device device);

}  // namespace torch_frit
