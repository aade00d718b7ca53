#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace frit::test {

/// For a stand-in of a vendor's library. As the real ones do, it registers an exit handler on first use, and
/// crashes if it is called after that has run. Each `Place` has its own.
template <class Place>
void require_not_torn_down(const char* library) {
  static std::atomic<bool> is_torn_down = false;
  [[maybe_unused]] static const int registered = std::atexit([] { is_torn_down = true; });
  if (!is_torn_down) return;
  std::fprintf(stderr, "%s was called after its teardown\n", library);
  std::abort();
}

}  // namespace frit::test
