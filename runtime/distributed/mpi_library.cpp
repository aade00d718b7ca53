#include "runtime/distributed/mpi_library.h"

#include <cstdlib>

#include <dlfcn.h>

#include "devices/communicator.h"
#include "runtime/distributed/worker.h"
#include "support/error.h"
#include "support/log.h"
#include "support/process.h"

template <>
void frit::check_status(mpi::Status status, const char* call) {
  if (status == mpi::Status::success) return;
  std::array<char, mpi::max_error_length> text{};
  int length = 0;
  if (mpi::library().get_error_text.attempt(static_cast<int>(status), text.data(), &length) !=
      mpi::Status::success) {
    fail<DeviceError>("{} failed with error {}", call, static_cast<int>(status));
  }
  fail<DeviceError>("{} failed: {}", call, std::string_view(text.data(), length));
}

namespace frit::mpi {
namespace {

using distributed::Worker;

std::atomic<bool> is_stuck = false;

bool ask(const Function<int*>& question) {
  int answer = 0;
  question(&answer);
  return answer != 0;
}

// A process that fails leaves without it, which tells the launcher to end the other ranks.
void finalise_at_exit(int status, void* main_thread) {
  if (status != 0 || is_stuck || is_forked_child()) return;
  try {
    static_cast<Worker*>(main_thread)->run([] {
      if (!ask(library().is_finalised)) library().finalise();
    });
  } catch (const std::exception& error) {
    log_message(LogLevel::warning, "{}", error.what());
  }
}

const Library* load() {
  if (dlsym(RTLD_DEFAULT, "MPI_Init") != nullptr && dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") == nullptr) {
    fail<DeviceError>(
        "this program has loaded an MPI other than Open MPI, which is the only one that Frit knows");
  }
  try {
    return new Library;
  } catch (const DeviceError& error) {
    fail<DeviceError>("Open MPI 3 to 5 must be installed: {}", error.what());
  }
}

}  // namespace

Handle Library::object(const char* symbol) const {
  // A program that links MPI has its own copy of the variable, and the library then uses that one.
  void* copy = dlsym(RTLD_DEFAULT, symbol);
  return static_cast<Handle>(copy != nullptr ? copy : file.find(symbol));
}

const Library& library() {
  static const Library* const loaded = load();
  return *loaded;
}

void start(Deadline deadline) {
  require_usable();
  if (!ask(library().is_initialised)) {
    // It waits for all ranks, and the thread that calls it is the one that has to finalise.
    Worker& main_thread = Worker::start("frit-mpi-main");
    const auto initialise = [] {
      int level = 0;
      library().initialise(nullptr, nullptr, thread_multiple, &level);
      // By default an error aborts the process. One in a call that has no communicator goes to the first of
      // these, and since MPI 4 to the second.
      for (const char* communicator : {"ompi_mpi_comm_world", "ompi_mpi_comm_self"}) {
        library().set_error_handler(library().object(communicator),
                                    library().object("ompi_mpi_errors_return"));
      }
    };
    if (!main_thread.run_until(initialise, deadline)) give_up("MPI_Init_thread");
    on_exit(finalise_at_exit, &main_thread);
  }
  int level = 0;
  library().get_thread_level(&level);
  if (level < thread_multiple) {
    fail<DeviceError>(
        "Frit calls MPI from its own threads, so MPI must be initialised with MPI_THREAD_MULTIPLE");
  }
}

void require_usable() {
  if (is_stuck) fail<DeviceError>("an earlier MPI call timed out, and cannot be cancelled");
  if (ask(library().is_finalised)) fail<DeviceError>("MPI_Finalize has been called");
}

void give_up(const char* call) {
  is_stuck = true;
  fail<devices::TimedOut>("waiting for the other ranks in {}", call);
}

}  // namespace frit::mpi
