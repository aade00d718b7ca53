#pragma once

#include <string>

#include <ATen/core/stack.h>

// What the library does for Python, if it runs under Python. It has none of Python's headers: a few stable
// functions are linked weakly, and whatever has to raise goes through an op that the package defines.

namespace torch_frit {

/// From now on, no wait holds the GIL, and the main thread's waits let signal handlers run and raise.
void make_waits_suit_python();

/// Whether that has been called.
bool runs_under_python();

/// Calls an op of `torch_frit/callbacks.py`, and returns its results. With no such op, there are none.
torch::jit::Stack call_python(const char* name, torch::jit::Stack arguments = {});

/// Until the end of the scope, this thread's waits run no Python code. For code that holds a lock which a
/// thread with the GIL may want.
class SignalsHeldBack {
 public:
  SignalsHeldBack();
  ~SignalsHeldBack();
  SignalsHeldBack(const SignalsHeldBack&) = delete;
  SignalsHeldBack& operator=(const SignalsHeldBack&) = delete;

 private:
  bool were_held_back_;
};

/// Throws Python's `torch_frit.BadIndexError`, or without Python `frit::ExecutionError`.
[[noreturn]] void raise_bad_index(const std::string& message);

}  // namespace torch_frit
