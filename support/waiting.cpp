#include "support/waiting.h"

#include <atomic>

#include <frit/threads.h>

namespace frit {
namespace {

std::atomic<WaitHandler> wait_handler = nullptr;

}  // namespace

WaitHandler set_wait_handler(WaitHandler handler) { return wait_handler.exchange(handler); }

void wait_as_host_likes(const std::function<bool(Deadline)>& wait_until, Interruption interruption) {
  bool is_over = false;
  const auto wait = [&](std::chrono::duration<double> time) {
    return is_over = is_over || wait_until(interruption == Interruption::allowed ? deadline_in(time) : never);
  };
  if (const WaitHandler handler = wait_handler) handler(std::cref(wait));
  if (!is_over) wait_until(never);
}

}  // namespace frit
