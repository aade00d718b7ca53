#include "runtime/graphs/module_watch.h"

#include <atomic>
#include <mutex>

#include "support/exit.h"
#include "support/log.h"

namespace frit::runtime {
namespace {

constexpr int patience = 1000;

struct Watch {
  /// With the mutex.
  void replace(std::vector<std::string> names) {
    for (std::size_t i = 0; plans > 0 && i < missing.size(); ++i) {
      log_message(
          LogLevel::warning,
          "the graph policy names the module '{}', but none of {} plans has had an op in a module_scope "
          "of that name",
          missing[i], plans);
    }
    missing = std::move(names);
    plans = 0;
    is_on = !missing.empty();
  }

  std::atomic<bool> is_on = false;
  std::mutex mutex;
  std::vector<std::string> missing;
  int plans = 0;
};

// Never destroyed: servers run while the process exits.
Watch& watch() {
  static auto* const instance = new Watch;
  return *instance;
}

}  // namespace

void watch_modules(std::vector<std::string> names) {
  static std::once_flag once;
  if (!names.empty())
    std::call_once(once, at_exit, ExitStage::handler, [](int /*status*/) { watch_modules({}); });
  const std::scoped_lock lock(watch().mutex);
  watch().replace(std::move(names));
}

void note_modules(const streams::Batch& batch) {
  if (!watch().is_on) return;
  const std::scoped_lock lock(watch().mutex);
  for (const streams::Batch::RangeStart& start : batch.ranges) {
    for (const Range* range = start.range.get(); range != nullptr; range = range->parent.get()) {
      if (range->is_module) std::erase(watch().missing, range->name);
    }
  }
  if (++watch().plans == patience || watch().missing.empty()) watch().replace({});
}

}  // namespace frit::runtime
