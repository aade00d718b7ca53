#pragma once

#include <memory>
#include <utility>

#include <frit/device.h>
#include <frit/export.h>

namespace frit {

namespace detail {
struct EventState;
}

/// A point in one stream's work on one device, from `GlobalFusionClient::record_event`: a cheap, copyable,
/// thread-safe handle. It is done when all that the stream had queued before it is, whether or not that
/// failed. Streams need no events to share tensors.
class FRIT_API Event {
 public:
  Device device() const;

  // Each of these throws `DeviceError` if the device has failed.

  bool is_done() const;
  void wait() const;

  /// Waits for both, and returns the time between them by the device's clock. They must be of one device.
  double seconds_since(const Event& start) const;

 private:
  friend class GlobalFusionClient;
  explicit Event(std::shared_ptr<detail::EventState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::EventState> state_;
};

}  // namespace frit
