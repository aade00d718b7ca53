#include "devices/cpu/hardware.h"

#include <array>
#include <fstream>

#include <sys/auxv.h>
#include <unistd.h>

#include "support/parallel.h"
#include "support/settings.h"

namespace frit::devices::cpu {
namespace {

namespace sets = codegen::instruction_sets;

/// The first value of a field of /proc/cpuinfo, or else `fallback`.
std::string cpu_info(std::string_view field, std::string fallback) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with(field) && colon != std::string::npos) return line.substr(colon + 2);
  }
  return fallback;
}

/// The data cache of that level that one core can use. glibc gives the sum of all a socket's last-level
/// caches.
std::int64_t cache_bytes(int level, std::int64_t fallback) {
  for (int index = 0; index < 4; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    int its_level = 0;
    std::string type;
    std::int64_t kibibytes = 0;
    std::ifstream(folder + "/level") >> its_level;
    std::ifstream(folder + "/type") >> type;
    std::ifstream(folder + "/size") >> kibibytes;
    if (its_level == level && type != "Instruction" && kibibytes > 0) return kibibytes << 10;
  }
  return fallback;
}

bool has_feature(const codegen::Machine& machine, std::string_view feature) {
  return (machine.features + ',').find('+' + std::string(feature) + ',') != std::string::npos;
}

#ifdef __x86_64__

/// The host, with no wider a vector unit than that.
Hardware host_within(VectorUnit allowed) {
  Hardware hardware = {codegen::host_machine()};
  const auto has = [&](std::string_view feature) { return has_feature(hardware.machine, feature); };
  if (has("avx2") && has("fma") && has("f16c")) hardware.vector_unit = VectorUnit::avx2;
  if (has("avx512bw") && has("avx512dq") && has("avx512vl")) hardware.vector_unit = VectorUnit::avx512;
  if (allowed < hardware.vector_unit) {
    hardware = {{nullptr, allowed == VectorUnit::avx2 ? "x86-64-v3" : "x86-64", ""}, allowed};
  }
  constexpr std::array instruction_sets = {&sets::sse2, &sets::avx2, &sets::avx512};
  hardware.machine.set = instruction_sets.at(static_cast<std::size_t>(hardware.vector_unit));
  return hardware;
}

#else

/// NEON is the baseline, and anything more allows its dot instructions. The schedules are for vectors of a
/// known width, so SVE stays off.
Hardware host_within(VectorUnit allowed) {
  if (allowed == VectorUnit::baseline) return {{&sets::neon, "generic", ""}};
  // LLVM reads /proc/cpuinfo, which under an emulator describes another processor.
  std::string features = "-sve";
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) features += ",+dotprod";
  if ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) features += ",+i8mm";
  if ((getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0) features += ",+bf16";
  return {{&sets::neon, codegen::host_machine().processor, features}};
}

#endif

std::vector<ir::MatrixUnit> matrix_units_of(const codegen::Machine& machine) {
  std::vector units(machine.set->matrix_units.begin(), machine.set->matrix_units.end());
  for (const auto& [feature, unit, processors] : machine.set->extensions) {
    if (has_feature(machine, feature) && machine.processor.starts_with(processors)) units.push_back(unit);
  }
  return units;
}

}  // namespace

Hardware detect_hardware() {
  constexpr std::array<Choice, 3> units = {{{"baseline", 0}, {"avx2", 1}, {"avx512", 2}}};
  Hardware hardware = host_within(
      static_cast<VectorUnit>(choice_setting("FRIT_CPU_ISA", units).value_or(units.back().value)));
  hardware.matrix_units = matrix_units_of(hardware.machine);

  DeviceProperties& properties = hardware.properties;
  properties.name = cpu_info("model name", hardware.machine.processor);
  properties.architecture = hardware.machine.processor;
  properties.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  properties.l1_cache_bytes = cache_bytes(1, 32 << 10);
  properties.l2_cache_bytes = cache_bytes(2, 512 << 10);
  properties.l3_cache_bytes = cache_bytes(3, 0);
  properties.compute_units = cpu_thread_count();
  properties.vector_lanes = hardware.machine.set->lanes;
  properties.max_blocks = properties.compute_units;
  // Two FMA pipes, and what one core of a current server draws from memory until the sockets saturate.
  const double hertz = std::strtod(cpu_info("cpu MHz", "2500").c_str(), nullptr) * 1e6;
  properties.peak_flops = 4.0 * hertz * properties.vector_lanes * properties.compute_units;
  properties.peak_bytes_per_second = 20e9 * std::min(properties.compute_units, 10);
  return hardware;
}

}  // namespace frit::devices::cpu
