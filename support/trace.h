#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

namespace frit {

/// The timeline that `FRIT_TRACE` asks for, in the Trace Event format that Perfetto opens. The file is whole
/// JSON after every event, so a crash loses nothing. Thread-safe.
class Trace {
 public:
  /// Null if there is no trace to write. Throws `InvalidArgument` if the file cannot be created.
  static Trace* get();

  /// A track of this thread's own, for work that may overlap with other threads'.
  static std::string thread_track(std::string_view work);

  /// Times are from `wall_seconds`. `details` are shown when the event is selected.
  void span(const std::string& track, std::string_view name, double start, double end,
            std::span<const std::string> details = {});
  void instant(const std::string& track, std::string_view name);

 private:
  explicit Trace(const std::string& path);

  void add(const std::string& track, std::string_view name, const std::string& fields);
  void append(const std::string& event);

  std::mutex mutex_;
  int file_;  ///< Stays open until the process ends.
  std::int64_t length_ = 0;
  std::map<std::string, std::size_t> tracks_;
};

}  // namespace frit
