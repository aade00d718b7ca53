#pragma once

#include <span>

#include "ir/band.h"
#include "ir/bits.h"

namespace frit::devices {

/// A kernel that is loaded on a device. Destroying it must not disturb launches that are still queued.
class Executable {
 public:
  virtual ~Executable() = default;
};

/// A kernel, on one set of arguments or on several. No part touches what another one writes.
struct Launch {
  const Executable* executable;
  /// For each part in turn, laid out as `ir::Kernel` says. They are read before the call returns.
  std::span<const ir::Word> arguments;
  ir::Band band;
};

}  // namespace frit::devices
