#include <atomic>
#include <deque>
#include <mutex>

#include <frit/profiler.h>

#include "support/clock.h"
#include "support/settings.h"

namespace frit {
namespace {

constexpr std::size_t max_samples = 1 << 16;

std::atomic<bool>& timing() {
  static std::atomic<bool> enabled = flag_setting("FRIT_PHASE_TIMING").value_or(false);
  return enabled;
}

struct Samples {
  std::mutex mutex;
  std::deque<PhaseSample> kept;
};

// Never destroyed: a server thread may record while the process exits.
Samples& samples() {
  static auto* const instance = new Samples;
  return *instance;
}

[[gnu::cold]] void end_lap(const std::string& prefix, std::string_view stage, const PhaseStart& start) {
  phase_end(prefix + (prefix.empty() ? "" : ".") + std::string(stage), start);
}

}  // namespace

void set_phase_timing(bool enabled) { timing() = enabled; }

PhaseStart phase_start() {
  if (!timing().load(std::memory_order_relaxed)) return {};
  return {true, wall_seconds(), thread_cpu_seconds()};
}

void phase_end(std::string_view name, const PhaseStart& start) {
  if (!start.enabled) return;
  const double cpu = thread_cpu_seconds() - start.cpu_seconds;
  phase_record(name, wall_seconds() - start.wall_seconds);
  phase_record(std::string(name) + ".cpu", cpu);
}

void phase_record(std::string_view name, double seconds) {
  if (!timing().load(std::memory_order_relaxed)) return;
  Samples& all = samples();
  const std::scoped_lock lock(all.mutex);
  if (all.kept.size() == max_samples) all.kept.pop_front();
  all.kept.push_back({std::string(name), seconds});
}

std::vector<PhaseSample> phase_buffer() {
  Samples& all = samples();
  const std::scoped_lock lock(all.mutex);
  std::vector<PhaseSample> taken(std::make_move_iterator(all.kept.begin()),
                                 std::make_move_iterator(all.kept.end()));
  all.kept.clear();
  return taken;
}

std::map<std::string, std::vector<double>> phase_buffer_by_name() {
  std::map<std::string, std::vector<double>> by_name;
  for (const auto& [name, seconds] : phase_buffer()) by_name[name].push_back(seconds);
  return by_name;
}

void PhaseLaps::lap(std::string_view stage) {
  if (!start_.enabled) return;
  end_lap(prefix_, stage, start_);
  skip();
}

}  // namespace frit
