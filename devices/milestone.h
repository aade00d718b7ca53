#pragma once

#include "support/deadline.h"

namespace frit::devices {

/// A point in a rail's work. Any thread may use it, and a failure of the device throws `DeviceError`.
class Milestone {
 public:
  virtual ~Milestone() = default;

  /// Returns whether the rail has passed it by then.
  virtual bool wait_until(Deadline deadline) = 0;

  void wait() { wait_until(never); }
  bool has_passed() { return wait_until(Deadline()); }
};

/// A milestone that notes the device's time.
class Timestamp : public Milestone {
 public:
  /// For one of the same device, when both have been passed.
  virtual double seconds_since(const Timestamp& start) const = 0;
};

}  // namespace frit::devices
