#include "devices/cpu/hardware.h"

#include <array>
#include <fstream>

#include <unistd.h>

#include "support/parallel.h"
#include "support/settings.h"

namespace frit::devices::cpu {
namespace {

namespace sets = codegen::instruction_sets;

/// For each vector unit.
#ifdef __x86_64__
constexpr std::array instruction_sets = {&sets::sse2, &sets::avx2, &sets::avx512};
#else
constexpr std::array instruction_sets = {&sets::neon};
#endif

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
  return machine.features.find(feature) != std::string::npos;
}

VectorUnit best_vector_unit(const codegen::Machine& machine) {
  const auto has = [&](std::string_view feature) { return has_feature(machine, feature); };
  if (has("+avx512bw") && has("+avx512dq") && has("+avx512vl")) return VectorUnit::avx512;
  return has("+avx2") && has("+fma,") && has("+f16c") ? VectorUnit::avx2 : VectorUnit::baseline;
}

std::vector<ir::MatrixUnit> matrix_units_of(const codegen::Machine& machine) {
  std::vector units(machine.set->matrix_units.begin(), machine.set->matrix_units.end());
  if (has_feature(machine, "+avx512vnni"))
    units.insert(units.end(), sets::avx512_vnni.begin(), sets::avx512_vnni.end());
  // On Intel's processors, this instruction takes longer than the two multiply-adds that it stands for.
  if (has_feature(machine, "+avx512bf16") && machine.processor.starts_with("znver"))
    units.push_back(sets::avx512_bf16);
  return units;
}

}  // namespace

Hardware detect_hardware() {
  Hardware hardware = {codegen::host_machine()};
  hardware.vector_unit = best_vector_unit(hardware.machine);
  constexpr std::array<Choice, 3> units = {{{"baseline", 0}, {"avx2", 1}, {"avx512", 2}}};
  const auto allowed =
      static_cast<VectorUnit>(choice_setting("FRIT_CPU_ISA", units).value_or(units.back().value));
  if (allowed < hardware.vector_unit) {
    hardware.vector_unit = allowed;
    hardware.machine = {nullptr, allowed == VectorUnit::avx2 ? "x86-64-v3" : "x86-64", ""};
  }
  hardware.machine.set = instruction_sets.at(static_cast<std::size_t>(hardware.vector_unit));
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
