#pragma once

#include <optional>

#include <c10/core/Device.h>
#include <frit/client.h>

namespace torch_frit {

inline constexpr c10::DeviceType device_type = c10::DeviceType::PrivateUse1;

/// The hardware of `frit:0`, `frit:1` and so on. Throws if `FRIT_BACKEND` names none.
const std::vector<frit::Device>& all_hardware();

/// The index of a device; this thread's current one if it names none. Throws if there is no such device.
c10::DeviceIndex index_of(std::optional<c10::Device> device = std::nullopt);

/// Starts the device's server on first use.
frit::GlobalFusionClient client_of(std::optional<c10::Device> device = std::nullopt);

/// Those that `client_of` has been asked for.
std::vector<c10::Device> started_devices();

// This thread's current device, for the device guard. They load no driver, and check nothing.
c10::DeviceIndex exchange_index(c10::DeviceIndex index) noexcept;
c10::DeviceIndex unchecked_index() noexcept;

}  // namespace torch_frit
