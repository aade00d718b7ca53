#pragma once

#include <c10/core/Stream.h>
#include <frit/stream.h>

// Each of torch's threads has a stream of its own, so that its ops fuse alike whatever the others do. Torch
// knows the streams by their ids: it notes one with each op of a forward pass, and autograd's thread takes it
// over for that op's gradient.

namespace torch_frit {

/// This thread's own, unless torch has exchanged it.
frit::Stream stream();
c10::StreamId stream_id();

frit::Stream stream_of(c10::StreamId id);
/// Returns the previous one.
c10::StreamId exchange_stream(c10::StreamId id);

/// Has Frit's CPU threads follow `torch.set_num_threads`, unless `FRIT_CPU_THREADS` is set.
void follow_thread_count();

/// Spans each call that torch makes into Frit.
class CallScope {
 public:
  CallScope() : guard_(stream()) { follow_thread_count(); }

 private:
  frit::StreamGuard guard_;
};

}  // namespace torch_frit
