#pragma once

#include <algorithm>
#include <vector>

#include "devices/cpu/routine.h"
#include "devices/graph.h"

namespace frit::devices::cpu {

/// The CPU's graph: routines, and a copy of their arguments.
class LaunchList final : public Graph {
 public:
  void add(const Launch& launch) override {
    calls_.push_back({static_cast<const Routine*>(launch.executable), launch.arguments.size()});
    arguments_.insert(arguments_.end(), launch.arguments.begin(), launch.arguments.end());
  }
  void end() override {}
  void instantiate() override {}

  void update(std::span<const Launch> launches) override {
    auto next = arguments_.begin();
    for (const Launch& launch : launches) next = std::ranges::copy(launch.arguments, next).out;
  }

  void replay() override {
    std::span<const ir::Word> rest = arguments_;
    for (const auto& [routine, argument_count] : calls_) {
      routine->run(rest.first(argument_count));
      rest = rest.subspan(argument_count);
    }
  }

  std::vector<void*> native_graphs() const override { return {}; }

 private:
  struct Call {
    const Routine* routine;
    std::size_t argument_count;
  };

  std::vector<Call> calls_;
  std::vector<ir::Word> arguments_;
};

}  // namespace frit::devices::cpu
