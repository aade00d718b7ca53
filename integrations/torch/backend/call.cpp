#include "call.h"

#include <cstdlib>

#include <ATen/Parallel.h>
#include <c10/util/env.h>
#include <frit/threads.h>

#include "allocation.h"
#include "devices.h"
#include "interpreter.h"

namespace torch_frit {
namespace {

// Torch keeps the count for each thread. The thread that has just changed its own, or has just inherited the
// newest, decides.
void follow_thread_count() {
  static const bool is_set = [] {
    const char* setting = std::getenv("FRIT_CPU_THREADS");
    return setting != nullptr && *setting != '\0';
  }();
  static std::atomic<int> followed = 0;
  thread_local int seen = 0;
  const int count = at::get_num_threads();
  if (!is_set && std::exchange(seen, count) != count && followed.exchange(count) != count) {
    frit::set_cpu_thread_count(count);
  }
}

}  // namespace

detail::CallScope::CallScope() { follow_thread_count(); }

void detail::on_out_of_memory(const frit::OutOfMemoryError& error) {
  Allocation::forget_record();
  // Batch-size finders look for these words, up to the full stop.
  TORCH_CHECK_WITH(OutOfMemoryError, !runs_under_python(), "frit is out of memory. ", error.what());
}

bool blocks_launches() {
  static const bool is_set = c10::utils::check_env("FRIT_LAUNCH_BLOCKING").value_or(false);
  return is_set;
}

void finish_if_blocking(c10::Device device) {
  if (!blocks_launches() || is_capturing(current_stream(), device)) return;
  call_frit([&] { client_of(device).sync(); });
}

}  // namespace torch_frit
