#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include <frit/introspection.h>

#include "devices/allocator.h"
#include "devices/graph.h"
#include "devices/lanes.h"
#include "ir/kernel.h"
#include "ir/target.h"

// All that the rest of Frit knows about a device. Failures throw `DeviceError`.

namespace frit::devices {

/// One device. A lane's work runs in the order of the calls, which may come from any thread, and the caller
/// orders different lanes through `lanes()`. `run`, `download` and a graph's members are called by one
/// thread at a time; the others at any time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceProperties& properties() const = 0;
  virtual const ir::Target& target() const = 0;
  virtual Allocator& allocator() = 0;
  virtual Lanes& lanes() = 0;

  /// The device's code for a kernel, as bytes that another process could load.
  virtual std::string compile(const ir::Kernel& kernel) const = 0;
  /// Everything about the device and its driver that `compile` depends on.
  virtual std::string compiler_key() const = 0;
  virtual std::unique_ptr<Executable> load(const ir::Kernel& kernel, const std::string& code) = 0;

  virtual void run(Lane lane, std::span<const Launch> launches) = 0;

  virtual std::unique_ptr<Graph> begin_graph(Lane lane) = 0;

  /// Has read `source` by the time it returns.
  virtual void upload(Lane lane, void* destination, std::span<const std::byte> source) = 0;
  /// Has filled `destination` by the time it returns.
  virtual void download(Lane lane, std::span<std::byte> destination, const void* source) = 0;
  virtual void wait(Lane lane) = 0;
  virtual void wait_for_all() = 0;

  /// Prepares this thread for native calls, and returns the stream that they should use.
  virtual void* native_stream(Lane lane) = 0;
};

/// A kind of device. Each has one line in `registry.cpp`.
struct BackendFactory {
  /// At least 1; throws `DeviceError` with the reason if there is none.
  int (*count_devices)();
  std::unique_ptr<Backend> (*open)(int index);
};

}  // namespace frit::devices
