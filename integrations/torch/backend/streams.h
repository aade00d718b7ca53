#pragma once

#include <atomic>
#include <cstdint>

#include <c10/core/Stream.h>
#include <frit/stream.h>

// Each of torch's threads has a stream of its own, so that its ops fuse alike whatever the others do. Torch
// knows the streams by their ids: it notes one with each op of a forward pass, and autograd's thread takes it
// over for that op's gradient. An id means the same stream on every device.

namespace torch_frit {

/// It lasts as long as the process.
struct StreamRecord {
  frit::Stream stream;
  c10::StreamId id;
  bool is_side;                          ///< No thread owns it.
  std::atomic<std::uint64_t> calls = 0;  ///< Changes with each call that may have queued work.
};

/// This thread's own, unless torch has exchanged it.
StreamRecord& current_stream();
StreamRecord& own_stream();

/// The next of a few that no thread owns.
StreamRecord& side_stream();

StreamRecord& stream_of(c10::StreamId id);
c10::StreamId stream_count();

/// Returns the previous one.
StreamRecord& exchange_stream(StreamRecord& next);

/// Whether the stream's ops on that device are being recorded, and not run.
bool is_capturing(const StreamRecord& stream, c10::Device device);

}  // namespace torch_frit
