#include "support/process.h"

#include <mutex>

#include <pthread.h>
#include <unistd.h>

namespace frit {

void watch_for_fork() {
  static std::once_flag once;
  std::call_once(once, [] { pthread_atfork(nullptr, nullptr, [] { detail::forked = true; }); });
}

bool is_main_thread() { return gettid() == getpid(); }

}  // namespace frit
