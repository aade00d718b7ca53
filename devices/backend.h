#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include <frit/introspection.h>

#include "devices/allocator.h"
#include "devices/graph.h"
#include "devices/milestone.h"
#include "devices/rails.h"
#include "ir/interleaving.h"
#include "ir/kernel.h"
#include "ir/target.h"

// All that the rest of Frit knows about a device. Failures throw `DeviceError`.

namespace frit::devices {

/// One device. A rail's work runs in the order of the calls, which may come from any thread, and the caller
/// orders different rails through `rails()`. `run` and a graph's members are called by one
/// thread at a time; the others at any time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceProperties& properties() const = 0;
  virtual const ir::Target& target() const = 0;
  virtual Allocator& allocator() = 0;
  /// Of host memory that kernels can address, and that the device copies without the host's help.
  virtual Allocator& pinned_allocator() = 0;
  virtual Rails& rails() = 0;

  /// The device's code for a kernel, as bytes that another process could load.
  virtual std::string compile(const ir::Kernel& kernel) const = 0;
  /// Everything about the device and its driver that `compile` depends on.
  virtual std::string compiler_key() const = 0;
  virtual std::unique_ptr<Executable> load(const ir::Kernel& kernel, const std::string& code) = 0;

  virtual void run(Rail rail, std::span<const Launch> launches) = 0;
  /// `run` from the launch `first` on. A device that does the work at once may stop between two launches
  /// after `pause`. Returns how many are left.
  virtual std::size_t run_until(Rail rail, std::span<const Launch> launches, std::size_t first,
                                Deadline /*pause*/) {
    run(rail, launches.subspan(first));
    return 0;
  }

  virtual std::unique_ptr<Graph> begin_graph(Rail rail) = 0;

  // For a target that `packs_weights`, and a launch of a kernel that `takes_packed`.
  virtual std::int64_t packed_bytes(const Launch& /*launch*/) const { return 0; }
  virtual void pack(const Launch& /*launch*/, void* /*destination*/) {}

  /// For a target that interleaves channels: makes a block planar where it lies.
  virtual void make_planar(std::span<std::byte> /*block*/, const ir::Interleaving& /*interleaving*/) {}

  /// Has read `source` by the time it returns.
  virtual void upload(Rail rail, void* destination, std::span<const std::byte> source) = 0;
  /// The same from pinned memory, which it may read at any time until the rail has passed this point.
  virtual void upload_pinned(Rail rail, void* destination, std::span<const std::byte> source) {
    upload(rail, destination, source);
  }
  /// Has filled `destination` by the time it returns.
  virtual void download(Rail rail, std::span<std::byte> destination, const void* source) = 0;
  virtual void wait(Rail rail) = 0;
  /// Returns whether the rail became idle by then.
  virtual bool wait_until(Rail rail, Deadline deadline) = 0;
  virtual void wait_for_all() = 0;
  /// Marks all that is queued on the rail.
  virtual std::unique_ptr<Timestamp> stamp(Rail rail) = 0;

  /// The stream that native calls should use.
  virtual void* native_stream(Rail rail) = 0;
  /// Prepares this thread for native calls while `code` runs. It may be a caller's, so it is left as it was.
  virtual void run_native(const std::function<void()>& code) { code(); }

  // Moves and collectives wait and copy on threads of their own, beside the rails. No queued work conflicts
  // with one of these copies, and each is over when it returns. The defaults are right, but use the rails.

  /// Whether the host can address the device's memory.
  virtual bool has_host_memory() const { return false; }

  /// Marks all that is queued on the rail. Null if that is done already.
  virtual std::unique_ptr<Milestone> mark(Rail rail) {
    wait(rail);
    return nullptr;
  }

  virtual void copy_in(void* destination, std::span<const std::byte> source) {
    upload(0, destination, source);
    wait(0);
  }
  virtual void copy_out(std::span<std::byte> destination, const void* source) {
    download(0, destination, source);
  }

  /// Copies from another device's memory, or returns false if that has to pass through the host.
  virtual bool copy_from_peer(void* /*destination*/, Backend& /*peer*/, const void* /*source*/,
                              std::size_t /*bytes*/) {
    return false;
  }
};

/// A kind of device. `registry.cpp` lists them.
struct BackendFactory {
  std::string_view name;
  /// At least 1; throws `DeviceError` with the reason if there is none.
  int (*count_devices)();
  std::unique_ptr<Backend> (*open)(int index);
};

}  // namespace frit::devices
