#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/reference.h"
#include "runtime/bound_plan.h"

namespace frit::runtime {

/// Checks one run of a plan against the reference interpreter, a kernel at a time.
///
/// It keeps what each kernel stores. Then it interprets the window, and at each such op compares the two and
/// goes on with the kernel's values. So a difference is charged to the kernel that made it, and does not
/// spread.
class Verifier {
 public:
  /// Before the first launch.
  Verifier(const BoundPlan& run, devices::Backend& backend);

  /// After each launch.
  void keep_results(int launch);

  struct Difference {
    int launch;
    std::string description;
  };

  /// After the last launch.
  std::optional<Difference> first_difference();

 private:
  struct Result {
    int launch;
    ir::HostStorage storage;
  };

  std::optional<std::string> compare_and_adopt(int op, const ir::HostStorage& computed);

  const BoundPlan& run_;
  devices::Backend& backend_;
  std::vector<ir::HostStorage> slots_;
  std::map<int, Result> results_;  ///< By op.
};

}  // namespace frit::runtime
