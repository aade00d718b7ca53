#pragma once

#include <algorithm>
#include <vector>

#include "devices/cpu/launcher.h"
#include "devices/graph.h"

namespace frit::devices::cpu {

/// The CPU's graph: launches, with a copy of their arguments.
class LaunchList final : public Graph {
 public:
  explicit LaunchList(std::int64_t cache_bytes) : cache_bytes_(cache_bytes) {}

  void add(const Launch& launch) override {
    launches_.push_back(launch);
    launches_.back().arguments = arguments_.emplace_back(launch.arguments.begin(), launch.arguments.end());
  }
  void end() override {}
  void instantiate() override {}

  void update(std::span<const Launch> launches) override {
    for (std::size_t i = 0; i < launches.size(); ++i) {
      std::ranges::copy(launches[i].arguments, arguments_[i].begin());
    }
  }

  void replay() override { replay_until(never); }
  std::size_t replay_until(Deadline pause) override {
    return run_launches(launches_, 0, cache_bytes_, pause);
  }
  std::vector<void*> native_graphs() const override { return {}; }

 private:
  std::int64_t cache_bytes_;
  std::vector<Launch> launches_;
  std::vector<std::vector<ir::Word>> arguments_;
};

}  // namespace frit::devices::cpu
