#pragma once

#include <string>
#include <string_view>

#include <frit/export.h>

namespace frit {

namespace detail {
struct StreamState;
}

/// An ordered sequence of ops, with one queue on each device. Ops fuse only within a stream. A stream is a
/// cheap value, and any thread may use it.
class FRIT_API Stream {
 public:
  /// The stream of the innermost `StreamGuard` on this thread, or else the thread's own.
  static Stream current();

  /// The stream of that name, the same on every thread. It lasts as long as the process.
  static Stream named(std::string_view name);

  std::string name() const;

  friend bool operator==(const Stream&, const Stream&) = default;

 private:
  friend struct detail::StreamState;
  explicit Stream(detail::StreamState* state) : state_(state) {}

  detail::StreamState* state_;
};

/// Makes a stream current on this thread until the end of the scope.
class FRIT_API StreamGuard {
 public:
  explicit StreamGuard(Stream stream);
  ~StreamGuard();
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;

 private:
  Stream previous_;
};

}  // namespace frit
