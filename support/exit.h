#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

// Frit's part in `exit`, during which other threads go on running.
//
// Nothing inside libfrit is ever torn down: exit.cpp discards every static destructor, those of LLVM
// included. The vendors' libraries do tear themselves down, in handlers that they register whenever they
// like, and the newest handler runs first. So Frit keeps a handler of its own ahead of theirs, and stops
// calling them there.

namespace frit {

enum class ExitStage : std::uint8_t {
  /// As early as can be known: on the main thread, before any handler or static destructor.
  start,
  /// In Frit's handler, while the vendors' libraries still work.
  handler,
  /// After the host program's destructors, and before those of the libraries that libfrit links.
  end,
};

/// Runs `task` once at that stage, after the tasks that are added later. It gets the exit status, which only
/// the handler knows. A forked child runs none.
void at_exit(ExitStage stage, std::function<void(int status)> task);

/// Puts Frit's handler ahead of all that have been registered so far.
void renew_exit_handler();

/// How long other threads are held back during `exit`. If the process is still there afterwards, one of the
/// host's destructors must be waiting for them.
inline constexpr std::chrono::seconds exit_patience(10);

/// Spans one call into a vendor's library. It is false once Frit's handler has run, and the call must then
/// not be made. A thread other than the exiting one only learns that after `exit_patience`, since an error
/// that nobody catches would turn the exit into an abort.
class LibraryCall {
 public:
  LibraryCall();
  ~LibraryCall();
  LibraryCall(const LibraryCall&) = delete;
  LibraryCall& operator=(const LibraryCall&) = delete;

  explicit operator bool() const { return is_allowed_; }

 private:
  bool is_allowed_;
};

/// Throws `DeviceError` if a `LibraryCall` would be false.
void require_not_exiting(const char* function);

}  // namespace frit
