#include "devices.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <limits>

#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <frit/introspection.h>

#include "sharing.h"
#include "threads.h"

namespace torch_frit {
namespace {

thread_local c10::DeviceIndex current_index = 0;
std::array<std::atomic<bool>, std::numeric_limits<c10::DeviceIndex>::max() + 1> has_started;

frit::DeviceType chosen_backend() {
  const char* name = std::getenv("FRIT_BACKEND");
  if (name == nullptr || *name == '\0') {
    const std::vector<frit::Device> devices = frit::available_devices();
    const auto accelerator = std::ranges::find_if(
        devices, [](frit::Device device) { return device.type != frit::DeviceType::cpu; });
    return accelerator != devices.end() ? accelerator->type : frit::DeviceType::cpu;
  }
  try {
    return frit::validate_backend_name(name);
  } catch (const frit::InvalidArgument& error) {
    throw frit::InvalidArgument(std::string("FRIT_BACKEND: ") + error.what());
  }
}

/// Frit orders the streams by the tensors that they share, so an event only marks a time.
struct Event {
  c10::Stream stream;
  std::chrono::steady_clock::time_point time;
};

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

  c10::Device getDevice() const override { return {device_type, current_index}; }
  void setDevice(c10::Device device) const override { current_index = index_of(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { current_index = device.index(); }

  c10::Device exchangeDevice(c10::Device device) const override {
    return {device_type, std::exchange(current_index, index_of(device))};
  }

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::UNSAFE, {device_type, index_of(device)}, stream_id());
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override { return getStream(device); }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_urgent*/) const override {
    return getStream(device);
  }
  c10::Stream exchangeStream(c10::Stream next) const override {
    return c10::Stream(c10::Stream::UNSAFE, next.device(), exchange_stream(next.id()));
  }

  void synchronizeDevice(c10::DeviceIndex index) const override { wait_for({device_type, index}); }
  void synchronizeStream(const c10::Stream& queue) const override { wait(queue); }

  // Nothing runs until somebody asks, so a caller that polls would wait for ever.
  bool queryStream(const c10::Stream& queue) const override {
    wait(queue);
    return true;
  }
  bool queryEvent(void* event) const override {
    synchronizeEvent(event);
    return true;
  }

  void record(void** event, const c10::Stream& queue, c10::DeviceIndex /*index*/,
              c10::EventFlag flag) const override {
    const bool may_be_timed = flag != c10::EventFlag::PYTORCH_DEFAULT;
    if (may_be_timed) wait(queue);
    destroyEvent(std::exchange(*event, new Event{queue, std::chrono::steady_clock::now()}), 0);
  }
  void block(void* /*event*/, const c10::Stream& /*queue*/) const override {}
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) wait(static_cast<Event*>(event)->stream);
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*index*/) const override {
    const auto elapsed = static_cast<Event*>(end)->time - static_cast<Event*>(start)->time;
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }

 private:
  static void wait(const c10::Stream& queue) {
    const CallScope scope;
    client_of(queue.device()).sync(stream_of(queue.id()));
  }
};

}  // namespace

const std::vector<frit::Device>& all_hardware() {
  static const auto* const hardware = [] {
    const frit::DeviceType backend = chosen_backend();
    std::vector<frit::Device> devices = frit::available_devices();
    std::erase_if(devices, [&](frit::Device device) { return device.type != backend; });
    return new std::vector(std::move(devices));
  }();
  return *hardware;
}

c10::DeviceIndex index_of(std::optional<c10::Device> device) {
  TORCH_CHECK(!device || device->type() == device_type, "expected a frit device, but got ", *device);
  const c10::DeviceIndex index = device && device->has_index() ? device->index() : current_index;
  const auto count = std::ssize(all_hardware());
  TORCH_CHECK(index < count, "there is no frit:", int{index}, ": the last device is frit:", count - 1);
  return index;
}

frit::GlobalFusionClient client_of(std::optional<c10::Device> device) {
  const c10::DeviceIndex index = index_of(device);
  const frit::GlobalFusionClient client(all_hardware()[index]);
  if (!has_started[index]) has_started[index] = true;
  return client;
}

std::vector<c10::Device> started_devices() {
  std::vector<c10::Device> devices;
  for (std::size_t index = 0; index < has_started.size(); ++index) {
    if (has_started[index]) devices.emplace_back(device_type, static_cast<c10::DeviceIndex>(index));
  }
  return devices;
}

void wait_for(c10::Device device) {
  const CallScope scope;
  client_of(device).wait_for_all_streams();
  wait_for_sharers(client_of(device).device());
  client_of(device).sync();
}

void register_device_guard() {
  static const c10::impl::DeviceGuardImplRegistrar registrar(device_type, new DeviceGuard);
}

}  // namespace torch_frit
