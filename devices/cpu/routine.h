#pragma once

#include <span>

#include "devices/backend.h"

namespace frit::devices::cpu {

/// A kernel that is ready to run on the host's threads.
class Routine : public Executable {
 public:
  virtual void run(std::span<const ir::Word> arguments) const = 0;
};

}  // namespace frit::devices::cpu
