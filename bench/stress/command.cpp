#include "bench/stress/command.h"

#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>
#include <frit/error.h>

namespace frit::bench::stress {
namespace {

constexpr int rows_of_a_run = 10;
constexpr std::string_view columns = "{:>7} {:>11} {:>13} {:>5} {:>15} {:>12} {:>11}\n";

void print_row(double seconds, const Totals& totals) {
  fmt::print(columns, static_cast<int>(seconds), totals.ops, totals.reads_checked, totals.wrong,
             totals.faults_injected, totals.leaked_bytes, totals.peak_rss_mb);
  std::fflush(stdout);
}

void print_json(const Totals& totals) {
  fmt::print(R"({{"ops": {}, "reads_checked": {}, "wrong": {}, "faults_injected": {}, "leaked_bytes": {}, )"
             R"("peak_rss_mb": {}}})"
             "\n",
             totals.ops, totals.reads_checked, totals.wrong, totals.faults_injected, totals.leaked_bytes,
             totals.peak_rss_mb);
  std::fflush(stdout);
}

}  // namespace

void run_and_print(const Options& options, bool json) {
  Observer observer;
  observer.on_hang = [&](const Totals& totals) {
    if (json) print_json(totals);
    fmt::print(stderr, "frit-bench: {}\n", totals.problem);
    std::_Exit(1);  // `exit` would wait for the queued work.
  };
  int rows = 0;
  if (!json) {
    fmt::print(columns, "seconds", "ops", "reads checked", "wrong", "faults injected", "leaked bytes",
               "peak RSS MB");
    observer.after_round = [&](double seconds, const Totals& totals) {
      const bool is_last = seconds >= options.seconds || !totals.problem.empty();
      if (!is_last && seconds < options.seconds * (rows + 1) / rows_of_a_run) return;
      ++rows;
      print_row(seconds, totals);
    };
  }
  const Totals totals = run(options, observer);
  if (json) print_json(totals);
  if (!totals.problem.empty()) throw Error(totals.problem);
}

}  // namespace frit::bench::stress
