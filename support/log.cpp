#include "support/log.h"

#include <array>
#include <atomic>
#include <memory>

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

// Never destroyed: a server thread may log while the process exits.
spdlog::logger& logger() {
  static auto* const instance = [] {
    auto* created = new spdlog::logger("frit", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    created->set_pattern("frit %l: %v");
    return created;
  }();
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
  logger().log(levels.at(static_cast<std::size_t>(level)), spdlog::string_view_t(message));
}

void set_log_level(int level) { set_log_level(fmt::format("{}", level)); }

void set_log_level(std::string_view level) {
  threshold() = parse_choice("set_log_level", level, level_choices);
}

}  // namespace frit
