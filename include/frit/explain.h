#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <frit/device.h>
#include <frit/export.h>
#include <frit/stream.h>

namespace frit {

/// The work of a kernel, or the sum over a plan's kernels.
struct CostAnalysis {
  std::int64_t flops = 0;  ///< Arithmetic on elements, of any dtype. A multiply-add is two.
  std::int64_t transcendentals = 0;
  std::int64_t bytes_accessed = 0;  ///< Of the operands and the outputs.
  std::vector<std::int64_t>
      operand_bytes;  ///< Read from each input buffer, with overlapping views counted once.
  std::int64_t output_bytes = 0;
  double optimal_seconds = 0;  ///< At the device's peak rate or its bandwidth, whichever takes longer.
  double measured_seconds = 0;
  double utilization = 0;  ///< Optimal over measured. Above 1 if the data was in cache.
};

struct KernelExplanation {
  std::string form;  ///< `map`, `rows`, `columns`, `contraction`, `chain`, `sort` or `custom`.
  std::vector<std::int64_t> parallel_extents;
  std::vector<std::int64_t> inner_extents;
  std::vector<int> ops;    ///< Indices into the plan's ops.
  std::vector<int> after;  ///< The kernels whose results it reads.
  std::string label;       ///< The profiler ranges that were open when its ops were registered.
  std::string reason;      ///< Why fusion stopped after it.
  std::string code;        ///< Its kernel IR.
  /// On the CPU, how many kernels from this one on a thread can take a slice of the data through, while it is
  /// in cache. 0 if it begins no such band.
  int band_length = 0;
  CostAnalysis cost;  ///< Of a chain, as if it skipped nothing.
  /// How many independent sets of tensors share the launch. The extents are those of the first.
  int parts = 1;
  double start_seconds = 0;  ///< When its measured run began, by `std::chrono::steady_clock`.
};

/// One window of ops, and its kernels. A custom op is a plan of its own, whose cost is that of its bytes.
struct PlanExplanation {
  std::vector<std::string> ops;
  std::vector<KernelExplanation> kernels;
  CostAnalysis cost;
  /// For each op, the profiler ranges that were open when it was registered, from the outermost.
  std::vector<std::vector<std::string>> ranges;
  std::string stream;  ///< The name of the one that it ran on.
};

/// Syncs the device, calls `work`, syncs again, and returns the plans that ran in between, from any thread.
/// Only results that are still held at the second sync are computed. Kernels run one at a time, so that each
/// is timed.
FRIT_API std::vector<PlanExplanation> explain(Device device, const std::function<void()>& work);

/// The two halves of `explain`, for a host whose profiler is started and stopped. Both wait for all streams,
/// and leave each failure to its own stream's sync. One thread may use it at a time.
class FRIT_API PlanCollector {
 public:
  explicit PlanCollector(Device device);
  ~PlanCollector();
  PlanCollector(const PlanCollector&) = delete;
  PlanCollector& operator=(const PlanCollector&) = delete;

  /// Ends the collection. A second call gives nothing.
  std::vector<PlanExplanation> finish();

 private:
  Device device_;
  std::shared_ptr<std::vector<PlanExplanation>> plans_;
};

/// The plans that the stream's queued ops would get if they started now, for the results that are held now.
/// Nothing is run, compiled or measured, and the ops stay queued. It waits for the work that has been
/// started. `CapturedGraph` and `RecordedFunction` have an `explain` of the same kind.
FRIT_API std::vector<PlanExplanation> explain_queued(Device device, Stream stream = Stream::current());

inline const CostAnalysis& cost_analysis(const PlanExplanation& plan) { return plan.cost; }
inline const CostAnalysis& cost_analysis(const KernelExplanation& kernel) { return kernel.cost; }

/// For people to read.
FRIT_API std::string to_string(const PlanExplanation& plan);

/// A Graphviz graph, with a box for each kernel.
FRIT_API std::string to_dot(const std::vector<PlanExplanation>& plans);

}  // namespace frit
