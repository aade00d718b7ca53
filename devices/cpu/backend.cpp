#include "devices/backend.h"

#include <algorithm>

#include <fmt/core.h>

#include "devices/cpu/launch_list.h"
#include "devices/cpu/memory.h"
#include "devices/cpu/panels.h"
#include "devices/cpu/routine.h"
#include "devices/cpu/transpose.h"
#include "devices/registry.h"
#include "ir/slices.h"
#include "support/clock.h"
#include "support/parallel.h"
#include "support/settings.h"

namespace frit::devices {
namespace {

class WallTime final : public Timestamp {
 public:
  bool wait_until(Deadline /*deadline*/) override { return true; }
  double seconds_since(const Timestamp& start) const override {
    return seconds_ - static_cast<const WallTime&>(start).seconds_;
  }

 private:
  double seconds_ = wall_seconds();
};

/// Work is done by the time that `run` returns, so there is never anything to wait for.
class CpuBackend : public Backend {
 public:
  const DeviceProperties& properties() const override { return hardware_.properties; }
  const ir::Target& target() const override { return target_; }
  Allocator& allocator() override { return allocator_; }
  Allocator& pinned_allocator() override { return pinned_allocator_; }
  Rails& rails() override { return rails_; }

  std::string compile(const ir::Kernel& kernel) const override {
    return cpu::compile_routine(kernel, hardware_);
  }

  std::string compiler_key() const override {
    const codegen::Machine& machine = hardware_.machine;
    return fmt::format("LLVM {} {} {}", codegen::llvm_version(), machine.processor, machine.features);
  }

  std::unique_ptr<Executable> load(const ir::Kernel& kernel, const std::string& code) override {
    return cpu::load_routine(kernel, code, hardware_);
  }

  void run(Rail rail, std::span<const Launch> launches) override { run_until(rail, launches, 0, never); }

  std::size_t run_until(Rail /*rail*/, std::span<const Launch> launches, std::size_t first,
                        Deadline pause) override {
    return cpu::run_launches(launches, first, hardware_.working_set_bytes(), pause);
  }

  std::unique_ptr<Graph> begin_graph(Rail /*rail*/) override {
    return std::make_unique<cpu::LaunchList>(hardware_.working_set_bytes());
  }

  std::int64_t packed_bytes(const Launch& launch) const override { return panels_of(launch).bytes(); }
  void pack(const Launch& launch, void* destination) override {
    panels_of(launch).pack(static_cast<std::byte*>(destination), cpu_thread_count());
  }

  void make_planar(std::span<std::byte> block, const ir::Interleaving& interleaving) override {
    const auto [channels, area, dtype] = interleaving;
    std::vector<std::byte> image(channels * area * size_of(dtype));
    for (; !block.empty(); block = block.subspan(image.size())) {
      std::copy_n(block.data(), image.size(), image.data());
      cpu::transpose_for(hardware_.vector_unit, size_of(dtype))(image.data(), channels, block.data(), area,
                                                                area, channels);
    }
  }

  void upload(Rail /*rail*/, void* destination, std::span<const std::byte> source) override {
    std::copy_n(source.data(), source.size(), static_cast<std::byte*>(destination));
  }

  void download(Rail /*rail*/, std::span<std::byte> destination, const void* source) override {
    std::copy_n(static_cast<const std::byte*>(source), destination.size(), destination.data());
  }

  void wait(Rail /*rail*/) override {}
  bool wait_until(Rail /*rail*/, Deadline /*deadline*/) override { return true; }
  void wait_for_all() override {}
  std::unique_ptr<Timestamp> stamp(Rail /*rail*/) override { return std::make_unique<WallTime>(); }
  void* native_stream(Rail /*rail*/) override { return nullptr; }
  bool has_host_memory() const override { return true; }

 private:
  cpu::Panels panels_of(const Launch& launch) const {
    const ir::Kernel& kernel = static_cast<const cpu::Routine*>(launch.executable)->kernel();
    const ir::Instruction& dot = kernel.code[ir::first_reduction(kernel)];
    return {kernel, dot, cpu::microkernels_for(hardware_, dot.dtype, ir::input_dtypes(kernel, dot)),
            launch.arguments};
  }

  cpu::Hardware hardware_ = cpu::detect_hardware();
  ir::Target target_ = {
      .matrix_units = hardware_.matrix_units,
      .row_classes = {hardware_.properties.vector_lanes, 2 * hardware_.properties.vector_lanes},
      .shuffles_lanes = true,
      .packs_weights = true,
      .min_interleaved_channels = std::max(hardware_.properties.vector_lanes, 8),
      .keeps_interleaved = true,
      .max_window_points = 128,
      .min_winograd_channels = flag_setting("FRIT_WINOGRAD").value_or(true) ? 32 : 0,
      .max_band_shared_bytes = hardware_.working_set_bytes()};
  Rails rails_;
  cpu::HostMemory memory_;
  Allocator allocator_{memory_, hardware_.properties.memory_bytes};
  Allocator pinned_allocator_{memory_};
};

}  // namespace

extern const BackendFactory cpu_factory = {
    .name = "cpu",
    .count_devices = [] { return count_setting("FRIT_CPU_DEVICES", max_cpu_devices).value_or(1); },
    .open = [](int /*index*/) -> std::unique_ptr<Backend> { return std::make_unique<CpuBackend>(); },
};

}  // namespace frit::devices
