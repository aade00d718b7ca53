#include "support/log.h"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include <frit/logging.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "support/error.h"
#include "support/settings.h"

namespace frit {
namespace {

constexpr std::array<Choice, 9> level_choices = {{{"0", 0},
                                                  {"info", 0},
                                                  {"1", 1},
                                                  {"warning", 1},
                                                  {"warn", 1},
                                                  {"2", 2},
                                                  {"error", 2},
                                                  {"3", 3},
                                                  {"fatal", 3}}};

struct Destination {
  Destination() { standard_error.set_pattern("frit %l: %v"); }

  std::mutex mutex;
  LogSink sink;
  spdlog::logger standard_error{"frit", std::make_shared<spdlog::sinks::stderr_sink_st>()};
};

// Never destroyed: a server thread may log while the process exits.
Destination& destination() {
  static auto* const instance = new Destination;
  return *instance;
}

int initial_level() {
  constexpr int fallback = static_cast<int>(LogLevel::warning);
  try {
    return choice_setting("FRIT_LOG_LEVEL", level_choices).value_or(fallback);
  } catch (const InvalidArgument& error) {
    // Logging runs inside destructors and error paths, so it cannot throw.
    write_log(LogLevel::warning, error.what());
    return fallback;
  }
}

std::atomic<int>& threshold() {
  static std::atomic<int> level = initial_level();
  return level;
}

}  // namespace

bool log_enabled(LogLevel level) { return static_cast<int>(level) >= threshold(); }

void write_log(LogLevel level, std::string_view message) {
  constexpr std::array levels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                                 spdlog::level::critical};
  auto& [mutex, sink, standard_error] = destination();
  const std::scoped_lock lock(mutex);
  if (!sink)
    return standard_error.log(levels.at(static_cast<std::size_t>(level)), spdlog::string_view_t(message));
  try {
    sink(static_cast<int>(level), message);
  } catch (...) {  // NOLINT(bugprone-empty-catch): logging runs inside destructors and error paths.
  }
}

void set_log_sink(LogSink sink) {
  const std::scoped_lock lock(destination().mutex);
  destination().sink.swap(sink);
}

void set_log_level(int level) { set_log_level(fmt::format("{}", level)); }

void set_log_level(std::string_view level) {
  threshold() = parse_choice("set_log_level", level, level_choices);
}

}  // namespace frit
