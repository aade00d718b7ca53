#include "bench/report.h"

#include <iostream>

#include <fmt/ranges.h>
#include <unistd.h>

namespace frit::bench {
namespace {

std::string cell(const Report::Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number_float()) return value.dump();
  const auto number = value.get<double>();
  return fmt::format("{:.{}f}", number, number < 1000 ? 2 : 0);
}

}  // namespace

void Report::add(std::string_view name, const Measurement& result, double error) {
  constexpr std::string_view columns = "{:<14} {:>9} {:>10} {:>5} {:>8} {:>14} {:>8}";
  if (rows_.empty()) {
    print(fmt::format(columns, "", "first ms", "median ms", "ops", "kernels", "late compiles", "error"));
  }
  print(fmt::format(columns, name, fmt::format("{:.1f}", result.first_ms),
                    fmt::format("{:.4f}", result.median_ms), result.ops, result.kernels,
                    result.compiles_after_warmup, fmt::format("{:.1e}", error)));
  rows_[name] = {{"first_ms", result.first_ms},
                 {"median_ms", result.median_ms},
                 {"kernels", result.kernels},
                 {"compiles_after_warmup", result.compiles_after_warmup},
                 {"relative_error", error}};
  if (error > tolerance) wrong_.emplace_back(name);
}

void Report::add_figure(std::string_view name, const Json& value) {
  print(fmt::format("{:<20} {}", name, cell(value)));
  rows_[name] = value;
}

void Report::add_table(std::string_view name, const Json& rows) {
  std::string heading;
  for (const auto& [key, value] : rows.front().items()) heading += fmt::format("{:>19}", key);
  print(heading);
  for (const Json& row : rows) {
    std::string line;
    for (const Json& value : row) line += fmt::format("{:>19}", cell(value));
    print(line);
  }
  rows_[name] = rows;
}

void Report::announce(std::string_view activity) const {
  if (!json_ && isatty(STDERR_FILENO) != 0) std::cerr << "\r\033[K" << activity << std::flush;
}

void Report::print(const std::string& line) const {
  announce("");
  if (!json_) std::cout << line << '\n' << std::flush;
}

void Report::finish() const {
  if (json_) std::cout << rows_.dump(2) << '\n';
  if (!wrong_.empty()) {
    throw Error(fmt::format("the error is over {} in {}", tolerance, fmt::join(wrong_, ", ")));
  }
}

}  // namespace frit::bench
