#include <algorithm>

#include <frit/introspection.h>

#include "runtime/server.h"
#include "support/error.h"

namespace frit {

using detail::FusionServer;

bool has_initialized_client(DeviceType backend) {
  return std::ranges::any_of(FusionServer::started(),
                             [&](const FusionServer* server) { return server->device().type == backend; });
}

DeviceProperties device_properties(Device device) { return FusionServer::of(device).backend().properties(); }
std::string architecture_name(Device device) { return device_properties(device).architecture; }

std::string rocm_gcn_arch_name(Device device) {
  if (device.type != DeviceType::rocm) fail("rocm_gcn_arch_name: {} is not a ROCm device", to_string(device));
  return architecture_name(device);
}

AllocatorStats allocator_stats(Device device) {
  return FusionServer::of(device).backend().allocator().stats();
}
void reset_peak_memory_stats(Device device) { FusionServer::of(device).backend().allocator().reset_peaks(); }
void set_bytes_limit(Device device, std::int64_t bytes) {
  FusionServer::of(device).backend().allocator().set_limit(bytes);
}
void trim_memory(Device device) {
  devices::Backend& backend = FusionServer::of(device).backend();
  backend.allocator().trim();
  backend.pinned_allocator().trim();
}

Stats stats(Device device) { return FusionServer::of(device).stats(); }

}  // namespace frit
