// A host program that links MPI and owns it. `frit-mpi-host single` asks for too little thread support.

#include <iostream>

#include <frit/frit.h>
#include <mpi.h>

#include "runtime/distributed/mpi_library.h"

namespace {

using namespace frit;

// What Frit declares for itself, against the header.
static_assert(mpi::thread_multiple == MPI_THREAD_MULTIPLE && mpi::max_error_length == MPI_MAX_ERROR_STRING);
static_assert(static_cast<int>(mpi::Status::success) == MPI_SUCCESS);

template <class T>
constexpr bool is_handle = std::is_pointer_v<T> && std::is_class_v<std::remove_pointer_t<T>>;

/// Handles of all kinds become one, as they are in Frit.
template <class T>
struct Plain : std::conditional<is_handle<T>, mpi::Handle, T> {};
template <class T>
  requires is_handle<T>
struct Plain<T*> : std::type_identity<mpi::Handle*> {};
template <>
struct Plain<MPI_Status*> : std::type_identity<void*> {};
template <>
struct Plain<MPI_User_function*> : std::type_identity<mpi::UserFunction*> {};

template <class... Parameters>
mpi::Function<typename Plain<Parameters>::type...> declaration_for(int (*)(Parameters...));

#define FRIT_CHECK_SIGNATURE(member, function) \
  static_assert(std::is_same_v<decltype(mpi::Library::member), decltype(declaration_for(function))>)

FRIT_CHECK_SIGNATURE(is_initialised, MPI_Initialized);
FRIT_CHECK_SIGNATURE(is_finalised, MPI_Finalized);
FRIT_CHECK_SIGNATURE(initialise, MPI_Init_thread);
FRIT_CHECK_SIGNATURE(get_thread_level, MPI_Query_thread);
FRIT_CHECK_SIGNATURE(finalise, MPI_Finalize);
FRIT_CHECK_SIGNATURE(get_error_text, MPI_Error_string);
FRIT_CHECK_SIGNATURE(start_duplicate, MPI_Comm_idup);
FRIT_CHECK_SIGNATURE(set_error_handler, MPI_Comm_set_errhandler);
FRIT_CHECK_SIGNATURE(get_rank, MPI_Comm_rank);
FRIT_CHECK_SIGNATURE(get_size, MPI_Comm_size);
FRIT_CHECK_SIGNATURE(test, MPI_Test);
FRIT_CHECK_SIGNATURE(create_type, MPI_Type_contiguous);
FRIT_CHECK_SIGNATURE(commit_type, MPI_Type_commit);
FRIT_CHECK_SIGNATURE(create_op, MPI_Op_create);
FRIT_CHECK_SIGNATURE(start_all_gather, MPI_Iallgather);
FRIT_CHECK_SIGNATURE(all_gather, MPI_Allgather);
FRIT_CHECK_SIGNATURE(all_reduce, MPI_Allreduce);
FRIT_CHECK_SIGNATURE(reduce_scatter, MPI_Reduce_scatter_block);
FRIT_CHECK_SIGNATURE(broadcast, MPI_Bcast);
FRIT_CHECK_SIGNATURE(all_to_all, MPI_Alltoall);
FRIT_CHECK_SIGNATURE(start_send, MPI_Isend);
FRIT_CHECK_SIGNATURE(start_receive, MPI_Irecv);

void run(bool is_single) {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, is_single ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
  const CollectiveGroup group = CollectiveGroup::over_mpi(Device::cpu());
  float own = 1.0F + static_cast<float>(group.rank_of(Device::cpu()));
  const Tensor total = all_reduce(group, full({1}, own));
  GlobalFusionClient().flush_queue();
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
  std::cout << "sum " << total.item<float>() << ", max " << own << '\n';
  MPI_Finalize();
  try {
    all_reduce(group, total).read();
  } catch (const ExecutionError& error) {
    std::cout << error.what() << '\n';
  }
}

}  // namespace

int main(int argc, char** /*argv*/) {
  try {
    run(argc > 1);
    return 0;
  } catch (const std::exception& error) {
    std::cout << error.what() << '\n';
    return 1;
  }
}
