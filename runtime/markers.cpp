#include <frit/client.h>
#include <frit/introspection.h>
#include <frit/profiler.h>

#include "support/error.h"
#include "support/log.h"
#include "support/nvtx.h"
#include "support/ranges.h"
#include "support/trace.h"

namespace frit {
namespace {

void sync_if_asked(std::optional<Device> device) {
  if (device) GlobalFusionClient(*device).sync();
}

}  // namespace

void mark(std::string_view name, std::optional<Device> synchronize) {
  sync_if_asked(synchronize);
  nvtx::mark(std::string(name));
  if (Trace* trace = Trace::get()) trace->instant(Trace::thread_track("ranges"), name);
}

void range_push(std::string_view name, std::optional<Device> synchronize) {
  sync_if_asked(synchronize);
  open_range(name);
}

void range_pop(std::optional<Device> synchronize) {
  try {
    sync_if_asked(synchronize);
  } catch (...) {
    close_range();
    throw;
  }
  if (!close_range()) fail("range_pop: no range is open on this thread");
}

NvtxRange::NvtxRange(std::string_view name, bool enabled, std::optional<Device> synchronize)
    : enabled_(enabled), synchronize_(synchronize) {
  if (enabled) range_push(name, synchronize);
}

NvtxRange::~NvtxRange() {
  try {
    if (enabled_) range_pop(synchronize_);
  } catch (...) {
    write_log(LogLevel::error, message_of(std::current_exception()));
  }
}

bool nvtx_enabled(bool requested, std::optional<Device> device) {
  return requested && (device ? device->type == DeviceType::cuda : has_initialized_client(DeviceType::cuda));
}

}  // namespace frit
