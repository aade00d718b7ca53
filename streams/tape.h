#pragma once

#include <memory>
#include <vector>

#include "streams/batch.h"

namespace frit::streams {

/// A closed window that is kept, to be run any number of times. Its slots' fates say how:
///
/// - `dies`: a temporary, which only this window knows.
/// - `lives`: the result of one of its ops.
/// - `pinned`: a storage from before, which is read and written where it lies.
struct TapedWindow {
  std::unique_ptr<Batch> batch;
  std::vector<TensorHandle> handles;  ///< For each slot.
  std::vector<int> outputs;           ///< The slots that get their first values from it, and outlive it.
};

/// Where a queue's windows go, in place of the dispatcher, while its stream is captured.
struct Tape {
  std::vector<TapedWindow> windows;
  std::uint32_t number = 0;  ///< Among the device's captures, from 1.
};

}  // namespace frit::streams
