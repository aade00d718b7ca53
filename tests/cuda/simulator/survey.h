#pragma once

#include <cstdlib>
#include <fstream>
#include <string_view>

// With `FRIT_SIMULATOR_SURVEY` set to a file, the simulator lists launches and waits there and computes next
// to nothing. So a model can be planned at a GPU's sizes. Its values mean nothing then.

namespace frit::simulator {

inline const char* survey_file() {
  static const char* const file = std::getenv("FRIT_SIMULATOR_SURVEY");
  return file;
}

inline bool is_surveying() { return survey_file() != nullptr; }

inline void note_in_survey(std::string_view line) {
  if (!is_surveying()) return;
  static std::ofstream& file = *new std::ofstream(survey_file(), std::ios::app);
  file << line << '\n' << std::flush;
}

}  // namespace frit::simulator
