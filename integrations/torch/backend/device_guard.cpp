// Torch's way to the current device and stream, and to events.

#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/headeronly/version.h>

#include "devices.h"
#include "events.h"
#include "registration.h"
#include "streams.h"

namespace torch_frit {
namespace {

c10::Stream stream_on(c10::Device device, const StreamRecord& stream) {
  return c10::Stream(c10::Stream::UNSAFE, {device_type, index_of(device)}, stream.id);
}

const Event& event_at(void* event) { return *static_cast<const Event*>(event); }

class DeviceGuard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return device_type; }

  c10::DeviceIndex deviceCount() const noexcept override {
    try {
      return static_cast<c10::DeviceIndex>(all_hardware().size());
    } catch (const frit::Error&) {
      return 0;  // The first use of the device reports it.
    }
  }

  c10::Device getDevice() const override { return {device_type, unchecked_index()}; }
  void setDevice(c10::Device device) const override { exchange_index(index_of(device)); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { exchange_index(device.index()); }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {device_type, exchange_index(index_of(device))};
  }

  c10::Stream getStream(c10::Device device) const override { return stream_on(device, current_stream()); }
  c10::Stream getDefaultStream(c10::Device device) const override { return stream_on(device, own_stream()); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return stream_on(device, side_stream());
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_urgent*/) const override {
    return stream_on(device, side_stream());
  }
  c10::Stream exchangeStream(c10::Stream next) const override {
    return stream_on(next.device(), exchange_stream(stream_of(next.id())));
  }

  void synchronizeDevice(c10::DeviceIndex index) const override { wait_for(c10::Device(device_type, index)); }
  void synchronizeStream(const c10::Stream& stream) const override { wait_for(stream); }
  bool queryStream(const c10::Stream& stream) const override { return is_idle(stream); }

  // An event that has never been recorded is null.

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*index*/,
              c10::EventFlag flag) const override {
    destroyEvent(std::exchange(*event, new Event(stream, flag != c10::EventFlag::PYTORCH_DEFAULT)), 0);
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* event, const c10::Stream& waiter) const override {
    if (event != nullptr) event_at(event).precede(waiter);
  }
  bool queryEvent(void* event) const override { return event == nullptr || event_at(event).is_done(); }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) event_at(event).wait();
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*index*/) const override {
    return 1e3 * event_at(end).seconds_since(event_at(start));
  }

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 16
  /// It holds every dtype, and the CPU computes on those that Frit lacks.
  c10::DeviceCapability getDeviceCapability(c10::Device /*device*/) const override {
    c10::DeviceCapability capability;
    auto& types = capability.capability_data.supported_scalar_types;
    types.has_QInt8 = types.has_QUInt8 = types.has_QInt32 = types.has_QUInt4x2 = types.has_QUInt2x4 = 0;
    return capability;
  }
  bool isStreamCapturing(const c10::Stream& stream) const override {
    return is_capturing(stream_of(stream.id()), stream.device());
  }
  void waitStream(const c10::Stream& waiter, const c10::Stream& source) const override {
    Event(source).precede(waiter);
  }
#endif
};

}  // namespace

void register_device_guard() {
  static const c10::impl::DeviceGuardImplRegistrar registrar(device_type, new DeviceGuard);
}

}  // namespace torch_frit
