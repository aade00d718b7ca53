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

struct Launch {
  const Executable* executable;
  std::span<const ir::Word> arguments;  ///< Laid out as `ir::Kernel` says; read before the call returns.
  ir::Band band;
};

}  // namespace frit::devices
