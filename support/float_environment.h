#pragma once

#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace frit {

/// Gives this thread round-to-nearest, subnormals and no traps until the end of the scope. A caller that does
/// the server's work may have chosen otherwise, and results must not depend on which thread ran them.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() : is_changed_(!is_default()) {
    if (!is_changed_) return;
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() {
    if (is_changed_) std::fesetenv(&saved_);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  // On x86 the portable calls take a hundred nanoseconds, so they are kept for when they are needed.
  static bool is_default() {
#ifdef __x86_64__
    return (_mm_getcsr() & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK;
#else
    return false;
#endif
  }

  bool is_changed_;
  std::fenv_t saved_{};
};

}  // namespace frit
