#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <frit/explain.h>

// Kernels run long after the calls that they came from. So while somebody watches, each call's ops are put in
// ranges that name the module and the op, and hold the profiler's id for the call.

namespace torch_frit {

/// Collects the plans that run on every device, and has the calls of all threads labelled meanwhile.
class Watch {
 public:
  Watch();
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  /// Ends it: runs what is queued, and returns the plans of each device.
  std::vector<std::vector<frit::PlanExplanation>> finish();

 private:
  std::vector<std::unique_ptr<frit::PlanCollector>> collectors_;
};

/// The profiler's ids for the calls that this thread is in, from the outermost.
std::vector<std::uint64_t>& open_calls();

/// Labels the ops that this thread registers until the end of the scope.
class CallLabel {
 public:
  /// `op` has no namespace. With `is_needed`, it is a label even if nobody watches, as failures name it.
  CallLabel(std::string_view op, bool is_needed);
  ~CallLabel();
  CallLabel(const CallLabel&) = delete;
  CallLabel& operator=(const CallLabel&) = delete;

 private:
  int ranges_ = 0;
};

/// What a label said.
struct Source {
  static Source of(const std::vector<std::string>& ranges);

  std::string op;  ///< As `aten::addmm`, or empty.
  std::string module;
  std::uint64_t call = 0;
};

}  // namespace torch_frit
