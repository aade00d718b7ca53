#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "bench/measure.h"

namespace frit::bench {

/// Prints a table as the rows arrive, or one JSON object at the end.
class Report {
 public:
  using Json = nlohmann::ordered_json;

  explicit Report(bool json) : json_(json) {}

  void add(std::string_view name, const Measurement& result, double error);
  void add_figure(std::string_view name, const Json& value);
  /// A list of objects with the same keys.
  void add_table(std::string_view name, const Json& rows);

  /// Shows what is being measured, on a terminal, until the next output.
  void announce(std::string_view activity) const;

  /// Throws if a result was wrong, so that a fast wrong answer cannot pass for a good run.
  void finish() const;

 private:
  void print(const std::string& line) const;

  bool json_;
  Json rows_ = Json::object();
  std::vector<std::string> wrong_;
};

}  // namespace frit::bench
