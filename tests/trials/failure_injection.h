#pragma once

#include <cstdint>
#include <functional>

#include "support/failure_injection.h"

namespace frit::trials {

/// Until the end of the scope, libfrit fails wherever `should_fail` says so. It is asked from any thread, by
/// one at a time. Only one injection may exist at once.
class FailureInjection {
 public:
  explicit FailureInjection(std::function<bool(FailureSite)> should_fail);
  ~FailureInjection();
  FailureInjection(const FailureInjection&) = delete;
  FailureInjection& operator=(const FailureInjection&) = delete;

  std::int64_t count() const;

 private:
  friend bool frit::frit_should_fail(FailureSite site);

  std::function<bool(FailureSite)> should_fail_;
  std::int64_t count_ = 0;
};

}  // namespace frit::trials
