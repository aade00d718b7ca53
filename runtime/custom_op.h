#pragma once

#include <memory>
#include <vector>

#include <frit/explain.h>
#include <frit/operation.h>

#include "streams/batch.h"

namespace frit::runtime {

/// The completion that calls the host's own op, on the uses of its batch: the reads, and then the writes. It
/// holds no handles, so that nothing but its own code is released on the server.
class CustomOp {
 public:
  /// Throws `InvalidArgument`.
  CustomOp(detail::FusionServer& server, const CustomOperationIr& op, Operation operation);

  static std::vector<streams::Use> uses_of(const CustomOperationIr& op);

  void operator()(const streams::Batch& batch) const;

  /// As a plan of one kernel, which has not been timed.
  PlanExplanation describe() const;

 private:
  struct Definition {
    std::string name;
    Operation operation;
    std::shared_ptr<const Range> range;
    std::size_t read_count;
    std::vector<NativeTensor> views;  ///< With no buffers.
  };

  void call(const streams::Batch& batch) const;

  detail::FusionServer* server_;
  std::shared_ptr<const Definition> definition_;
};

}  // namespace frit::runtime
