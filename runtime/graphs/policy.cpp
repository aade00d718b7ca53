#include "runtime/graphs/policy.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "runtime/graphs/module_watch.h"
#include "runtime/server.h"
#include "streams/stream_state.h"
#include "support/error.h"
#include "support/settings.h"

namespace frit {
namespace {

using detail::FusionServer;
using detail::StreamState;
using runtime::CapturePolicy;

GraphConfig config_from_environment() {
  constexpr std::array<Choice, 3> modes = {{{"none", static_cast<int>(GraphMode::none)},
                                            {"local", static_cast<int>(GraphMode::local)},
                                            {"full_iteration", static_cast<int>(GraphMode::full_iteration)}}};
  GraphConfig config;
  if (const auto mode = choice_setting("FRIT_GRAPHS", modes)) config.mode = static_cast<GraphMode>(*mode);
  set_graph_modules(config, text_setting("FRIT_GRAPH_MODULES").value_or(""));
  config.strict = flag_setting("FRIT_GRAPH_STRICT").value_or(false);
  return config;
}

class Policies {
 public:
  /// Never destroyed: servers run while the process exits.
  static Policies& get() {
    static auto* const instance = new Policies;
    return *instance;
  }

  const CapturePolicy& current() const { return *current_; }

  void choose(const GraphConfig& config) {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(all_, config, &CapturePolicy::config);
    const CapturePolicy* chosen = known != all_.end() ? &*known : &all_.emplace_back(CapturePolicy{config});
    if (current_.exchange(chosen) != chosen) {
      runtime::watch_modules(chosen->captures_hot_segments ? chosen->modules : std::vector<std::string>());
    }
    StreamState::keeps_iterations_whole = is_full_iteration_graph(config);
  }

 private:
  Policies() { choose(config_from_environment()); }

  std::mutex mutex_;
  std::list<CapturePolicy> all_;
  std::atomic<const CapturePolicy*> current_;
};

}  // namespace

const CapturePolicy& CapturePolicy::current() { return Policies::get().current(); }

bool CapturePolicy::covers(const Range* range) const {
  for (; range != nullptr; range = range->parent.get()) {
    if (range->is_module && std::ranges::find(modules, range->name) != modules.end()) return true;
  }
  return modules.empty();
}

GraphConfig graph_config() { return CapturePolicy::current().config; }

void set_graph_config(const GraphConfig& config) {
  if (config.max_graphs < 0 || config.max_bytes < 0) {
    fail("set_graph_config: the bounds of {} graphs and {} bytes may not be negative", config.max_graphs,
         config.max_bytes);
  }
  streams::Dispatcher::require_unforked();
  for (FusionServer* server : FusionServer::started()) {
    server->queues().flush_all();
    server->dispatcher().catch_up();
  }
  Policies::get().choose(config);
}

ModuleScope::ModuleScope(std::string_view name) { open_range(name, true); }
ModuleScope::~ModuleScope() { close_range(); }

void mark_iteration(Stream stream) {
  streams::Dispatcher::require_unforked();
  StreamState& state = StreamState::of(stream);
  for (streams::Queue* queue : state.queues) {
    if (queue != nullptr) queue->owner.flush(*queue);
  }
  state.has_marked_iteration = true;
}

GraphCacheStats graph_cache_stats(Device device) {
  FusionServer& server = FusionServer::of(device);
  GraphCacheStats stats;
  server.finish([&](const streams::Batch&) { stats = server.plans().graphs().stats(); });
  return stats;
}

}  // namespace frit
