#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <frit/profiler.h>

#include "support/clock.h"
#include "support/trace.h"

namespace frit::runtime {

/// Times the server's stages for one window, as phase samples and on the trace.
class StageTimer {
 public:
  explicit StageTimer(const std::string& track) : track_(track) {}

  void lap(std::string_view stage) {
    laps_.lap(stage);
    if (trace_ == nullptr) return;
    const double end = wall_seconds();
    trace_->span(track_, stage, std::exchange(start_, end), end);
  }

 private:
  const std::string& track_;
  PhaseLaps laps_{"server"};
  Trace* trace_ = Trace::get();
  double start_ = trace_ != nullptr ? wall_seconds() : 0;
};

}  // namespace frit::runtime
