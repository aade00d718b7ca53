#pragma once

#include <atomic>

#include "support/deadline.h"
#include "support/shared_library.h"

// The part of Open MPI's binary interface that Frit uses, which is the same from version 3 to 5. It is
// declared here so that every build has it; `tests/distributed/host/main.cpp` compares it with `mpi.h`.

namespace frit::mpi {

enum class Status : int { success = 0 };  // NOLINT(performance-enum-size): it is C's `int`.

/// A communicator, datatype, op, request or error handler.
using Handle = struct Object*;
using UserFunction = void(void* term, void* total, int* count, Handle* datatype);

inline constexpr int thread_multiple = 3;
inline constexpr int max_error_length = 256;
inline void* in_place() { return reinterpret_cast<void*>(1); }

template <class... Parameters>
using Function = LibraryFunction<Status(Parameters...)>;

struct Library {
  SharedLibrary file{"libmpi.so.40"};

  /// A predefined object, by the name of its variable.
  Handle object(const char* symbol) const;

  Function<int*> is_initialised{file, "MPI_Initialized"};
  Function<int*> is_finalised{file, "MPI_Finalized"};
  Function<int*, char***, int, int*> initialise{file, "MPI_Init_thread"};
  Function<int*> get_thread_level{file, "MPI_Query_thread"};
  Function<> finalise{file, "MPI_Finalize"};
  Function<int, char*, int*> get_error_text{file, "MPI_Error_string"};

  Function<Handle, Handle*, Handle*> start_duplicate{file, "MPI_Comm_idup"};
  Function<Handle, Handle> set_error_handler{file, "MPI_Comm_set_errhandler"};
  Function<Handle, int*> get_rank{file, "MPI_Comm_rank"};
  Function<Handle, int*> get_size{file, "MPI_Comm_size"};
  Function<Handle*, int*, void*> test{file, "MPI_Test"};

  Function<int, Handle, Handle*> create_type{file, "MPI_Type_contiguous"};
  Function<Handle*> commit_type{file, "MPI_Type_commit"};
  Function<UserFunction*, int, Handle*> create_op{file, "MPI_Op_create"};

  Function<const void*, int, Handle, void*, int, Handle, Handle, Handle*> start_all_gather{file,
                                                                                           "MPI_Iallgather"};
  Function<const void*, int, Handle, void*, int, Handle, Handle> all_gather{file, "MPI_Allgather"};
  Function<const void*, void*, int, Handle, Handle, Handle> all_reduce{file, "MPI_Allreduce"};
  Function<const void*, void*, int, Handle, Handle, Handle> reduce_scatter{file, "MPI_Reduce_scatter_block"};
  Function<void*, int, Handle, int, Handle> broadcast{file, "MPI_Bcast"};
  Function<const void*, int, Handle, void*, int, Handle, Handle> all_to_all{file, "MPI_Alltoall"};
  Function<const void*, int, Handle, int, int, Handle, Handle*> start_send{file, "MPI_Isend"};
  Function<void*, int, Handle, int, int, Handle, Handle*> start_receive{file, "MPI_Irecv"};
};

/// Loads Open MPI on first use. Throws `DeviceError` if there is none.
const Library& library();

/// Initialises MPI, unless the host program has, and then also finalises it when the process exits with
/// status 0. Throws `DeviceError` if it cannot be used from several threads.
void start(Deadline deadline);

/// Throws `DeviceError` after `MPI_Finalize` or `give_up`.
void require_usable();

/// Throws `TimedOut`. MPI cannot cancel a collective, so from now on it can be neither used nor finalised.
[[noreturn]] void give_up(const char* call);

}  // namespace frit::mpi

template <>
void frit::check_status(mpi::Status status, const char* call);
