#include "support/trace.h"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"
#include "support/process.h"
#include "support/settings.h"
#include "support/text.h"

namespace frit {
namespace {

constexpr std::string_view ending = "\n]\n";

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

Trace* Trace::get() {
  static Trace* const instance = [] {
    const auto path = text_setting("FRIT_TRACE");
    return path ? new Trace(*path) : nullptr;
  }();
  return is_forked_child() ? nullptr : instance;
}

Trace::Trace(const std::string& path)
    : file_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (file_ < 0) fail("FRIT_TRACE: cannot write '{}': {}", path, last_error());
  watch_for_fork();
  append(R"({"name":"process_name","ph":"M","pid":1,"args":{"name":"Frit"}})");
}

std::string Trace::thread_track(std::string_view work) {
  return fmt::format("{} on thread {}", work, gettid());
}

void Trace::span(const std::string& track, std::string_view name, double start, double end,
                 std::span<const std::string> details) {
  std::string list;
  for (const std::string& detail : details) list += (list.empty() ? "" : ",") + quote(detail);
  add(track, name,
      fmt::format(R"("ph":"X","ts":{:.3f},"dur":{:.3f},"args":{{"details":[{}]}})", start * 1e6,
                  (end - start) * 1e6, list));
}

void Trace::instant(const std::string& track, std::string_view name) {
  add(track, name, fmt::format(R"("ph":"i","ts":{:.3f})", wall_seconds() * 1e6));
}

void Trace::add(const std::string& track, std::string_view name, const std::string& fields) {
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = tracks_.try_emplace(track, tracks_.size() + 2);
  const std::string place = fmt::format(R"("pid":1,"tid":{})", known->second);
  if (is_new) {
    append(fmt::format(R"({{"name":"thread_name","ph":"M",{},"args":{{"name":{}}}}})", place, quote(track)));
  }
  append(fmt::format(R"({{"name":{},{},{}}})", quote(name), place, fields));
}

// Each event overwrites the closing bracket, and brings a new one.
void Trace::append(const std::string& event) {
  if (file_ < 0) return;
  const std::string text = fmt::format("{}\n{}{}", length_ == 0 ? '[' : ',', event, ending);
  if (pwrite(file_, text.data(), text.size(), length_) == std::ssize(text)) {
    length_ += std::ssize(text) - std::ssize(ending);
    return;
  }
  log_message(LogLevel::warning, "FRIT_TRACE: the trace ends early: {}", last_error());
  close(std::exchange(file_, -1));
}

}  // namespace frit
