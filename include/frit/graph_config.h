#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <frit/device.h>
#include <frit/export.h>
#include <frit/stream.h>

// Which work Frit captures as device graphs of its own accord. No setting here changes a result.

namespace frit {

enum class GraphMode : std::uint8_t {
  none,
  local,           ///< Segments that have run a few times.
  full_iteration,  ///< All between two calls of `mark_iteration`, from the first time on.
};

struct GraphConfig {
  GraphMode mode = GraphMode::local;
  /// In `local` mode, only kernels inside a `module_scope` of one of these names are captured. With no name
  /// here or in `scope`, all are.
  std::vector<std::string> modules;
  /// More such names, for hosts whose own settings keep an older list apart.
  std::vector<std::string> scope;
  /// Makes a failed capture an error. Otherwise the kernels are launched one by one.
  bool strict = false;

  // The bounds of each device's graph cache.
  std::int64_t max_graphs = 256;
  std::int64_t max_bytes = std::int64_t{64} << 20;

  friend bool operator==(const GraphConfig&, const GraphConfig&) = default;
};

/// `modules` and then `scope`, without repeats, `full`, or words that start with `full_iteration`.
FRIT_API std::vector<std::string> graph_module_names(const GraphConfig& config);
/// Whether the name is in `modules` or `scope`.
FRIT_API bool has_graph_module(const GraphConfig& config, std::string_view name);

// These three empty `scope`, and leave the mode as it is.
FRIT_API void set_graph_modules(GraphConfig& config, std::vector<std::string> names);
FRIT_API void set_graph_modules(GraphConfig& config, std::string_view comma_separated);
inline void set_graph_modules(GraphConfig& config, std::initializer_list<std::string> names) {
  set_graph_modules(config, std::vector(names));
}
FRIT_API void clear_graph_modules(GraphConfig& config);

/// Sets that mode, and empties both lists.
FRIT_API void set_full_iteration_graph(GraphConfig& config);
/// That mode, or `local` with `full_iteration` in either list.
FRIT_API bool is_full_iteration_graph(const GraphConfig& config);
/// `local`, and not full-iteration.
FRIT_API bool uses_local_graph_manager(const GraphConfig& config);

// Any thread may call what follows.

/// The process's policy. Its first value comes from `FRIT_GRAPHS`, `FRIT_GRAPH_MODULES` and
/// `FRIT_GRAPH_STRICT`.
FRIT_API GraphConfig graph_config();

/// Runs the ops that are queued under the old policy first. A change drops the graphs that it made.
FRIT_API void set_graph_config(const GraphConfig& config);

/// Names the ops that this thread registers until the end of the scope. It is a profiler range too.
class FRIT_API ModuleScope {
 public:
  explicit ModuleScope(std::string_view name);
  ~ModuleScope();
  ModuleScope(const ModuleScope&) = delete;
  ModuleScope& operator=(const ModuleScope&) = delete;
};

[[nodiscard]] inline ModuleScope module_scope(std::string_view name) { return ModuleScope(name); }

/// The boundary between two iterations. In every mode, it starts what the stream has queued on any device.
FRIT_API void mark_iteration(Stream stream = Stream::current());

/// What the policy's graphs take now. The bytes are an estimate, since drivers do not tell.
struct GraphCacheStats {
  std::int64_t graphs = 0;
  std::int64_t bytes = 0;
};

/// Waits for the work that has been started.
FRIT_API GraphCacheStats graph_cache_stats(Device device);

}  // namespace frit
