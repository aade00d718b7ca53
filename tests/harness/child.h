#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Settings are read once, and exit and shutdown happen once, so their tests need a process of their own.

namespace frit::test {

/// The program that runs these tests if they are for another processor, from `FRIT_TEST_EMULATOR`; or null.
const char* emulator();

struct ChildResult {
  int status = 0;      ///< As a shell reports it: 128 and more for a signal.
  std::string output;  ///< Both stdout and stderr.
};

/// Runs one test case, hidden with the tag [.child], on the same device and with more `NAME=value` variables.
ChildResult run_child(const std::string& test_case, const std::vector<std::string>& environment = {});

/// A new folder that is removed with all in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace frit::test
