#include "tests/cuda/simulator/assembler.h"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/survey.h"

namespace frit::simulator {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string contents_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

bool run_ptxas(const fs::path& source, const fs::path& report) {
  const std::string program = setting("FRIT_PTXAS", FRIT_DEFAULT_PTXAS);
  const std::array<const char*, 7> arguments = {program.c_str(), "-arch=sm_90",  "-v",   "-o",
                                                "/dev/null",     source.c_str(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, report.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   0644);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, const_cast<char**>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Fault(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "cannot run {}; set FRIT_PTXAS", program);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

std::string name_of_module(const std::string& ptx) {
  return fmt::format("{:016x}", std::hash<std::string>()(ptx));
}

void assemble(const std::string& ptx) {
  const fs::path folder = setting("FRIT_PTX_CACHE", FRIT_DEFAULT_PTX_CACHE);
  const std::string name = name_of_module(ptx);
  if (contents_of(folder / (name + ".ptx")) == ptx) return;

  // Other threads and processes share the folder, so a module takes its final name only once it is accepted.
  fs::create_directories(folder);
  const fs::path source = folder / fmt::format("{}.{}.pending", name, gettid());
  const fs::path report = folder / (name + ".txt");
  std::ofstream(source) << ptx;
  if (!is_surveying() && !run_ptxas(source, report)) {
    throw Fault(CUDA_ERROR_INVALID_PTX, "ptxas refused it: {}", contents_of(report));
  }
  fs::rename(source, folder / (name + ".ptx"));
}

}  // namespace frit::simulator
