#include <algorithm>

#include <frit/graph_config.h>

#include "support/text.h"

namespace frit {
namespace {

constexpr std::string_view full_iteration = "full_iteration";

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

std::vector<std::string> graph_module_names(const GraphConfig& config) {
  std::vector<std::string> names;
  for (const auto* list : {&config.modules, &config.scope}) {
    for (const std::string& name : *list) {
      if (name != "full" && !name.starts_with(full_iteration) && !contains(names, name))
        names.push_back(name);
    }
  }
  return names;
}

bool has_graph_module(const GraphConfig& config, std::string_view name) {
  return contains(config.modules, name) || contains(config.scope, name);
}

void set_graph_modules(GraphConfig& config, std::vector<std::string> names) {
  config.modules = std::move(names);
  config.scope.clear();
}

void set_graph_modules(GraphConfig& config, std::string_view comma_separated) {
  std::vector<std::string> names;
  for (std::string_view rest = comma_separated; !rest.empty();) {
    const std::size_t end = std::min(rest.find(','), rest.size());
    const std::string_view name = trim(rest.substr(0, end));
    if (!name.empty()) names.emplace_back(name);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  set_graph_modules(config, std::move(names));
}

void clear_graph_modules(GraphConfig& config) { set_graph_modules(config, std::vector<std::string>()); }

void set_full_iteration_graph(GraphConfig& config) {
  config.mode = GraphMode::full_iteration;
  clear_graph_modules(config);
}

bool is_full_iteration_graph(const GraphConfig& config) {
  return config.mode == GraphMode::full_iteration ||
         (config.mode == GraphMode::local && has_graph_module(config, full_iteration));
}

bool uses_local_graph_manager(const GraphConfig& config) {
  return config.mode == GraphMode::local && !is_full_iteration_graph(config);
}

}  // namespace frit
