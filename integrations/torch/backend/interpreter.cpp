#include "interpreter.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <cxxabi.h>
#include <frit/error.h>
#include <frit/threads.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] int Py_IsInitialized();
[[gnu::weak, gnu::visibility("default")]] int PyGILState_Check();
[[gnu::weak, gnu::visibility("default")]] void* PyEval_SaveThread();
[[gnu::weak, gnu::visibility("default")]] void PyEval_RestoreThread(void* state);
}
// NOLINTEND(readability-identifier-naming)

namespace torch_frit {
namespace {

constexpr std::chrono::milliseconds signal_period(20);

std::atomic<bool> has_python = false;
thread_local bool holds_back_signals = false;

class GilRelease {
 public:
  GilRelease() : state_(PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  // Python ends a daemon thread that asks for the GIL during its exit, by unwinding it. That would abort.
  ~GilRelease() {
    try {
      if (state_ != nullptr) PyEval_RestoreThread(state_);
    } catch (const abi::__forced_unwind&) {
      while (true) pause();
    }
  }

 private:
  void* state_;
};

void wait_for_python(const frit::TimedWait& wait) {
  if (Py_IsInitialized() == 0) return;
  const GilRelease release;
  if (wait(signal_period)) return;
  const bool gets_signals = gettid() == getpid() && !holds_back_signals;
  do {
    if (gets_signals) call_python("frit_python::run_signal_handlers");
  } while (!wait(gets_signals ? signal_period : std::chrono::hours(1)));
}

}  // namespace

void make_waits_suit_python() {
  frit::set_wait_handler(wait_for_python);
  has_python = true;
}

bool runs_under_python() { return has_python; }

torch::jit::Stack call_python(const char* name, torch::jit::Stack arguments) {
  const auto op = c10::Dispatcher::singleton().findSchema({name, ""});
  if (!op) return {};
  op->callBoxed(arguments);
  return arguments;
}

SignalsHeldBack::SignalsHeldBack() : were_held_back_(std::exchange(holds_back_signals, true)) {}
SignalsHeldBack::~SignalsHeldBack() { holds_back_signals = were_held_back_; }

void raise_bad_index(const std::string& message) {
  call_python("frit_python::raise_bad_index", {message});
  throw frit::ExecutionError(message);
}

}  // namespace torch_frit
