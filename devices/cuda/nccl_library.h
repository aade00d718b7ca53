#pragma once

#include <frit/collectives.h>

#include "devices/cuda/driver.h"

// The part of NCCL 2's binary interface that Frit uses. It is declared here because no CUDA toolkit has
// `nccl.h`; `tests/distributed/host/nccl_interface.cpp` compares the two where there is one.

namespace frit::nccl {

enum class Status : int { success = 0, invalid_usage = 5, in_progress = 7 };

}  // namespace frit::nccl

template <>
inline constexpr std::optional<frit::nccl::Status> frit::status_after_exit<frit::nccl::Status> =
    nccl::Status::invalid_usage;

namespace frit::nccl {

enum class Type : int { i8, u8, i32, u32, i64, u64, f16, f32, f64, bf16 };
enum class Op : int { sum = 0, max = 2, min = 3 };

using Handle = struct Connection*;

/// `ncclConfig_t` as it first was. NCCL reads its size and version, and fills in the later fields.
struct Config {
  std::size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = 21400;
  int is_blocking = 0;  ///< Only then can set-up, and a call that connects to a dead rank, be aborted.
};

template <class... Parameters>
using Function = LibraryFunction<Status(Parameters...)>;

struct Library {
  SharedLibrary file{"libnccl.so.2"};

  Function<int*> get_version{file, "ncclGetVersion"};
  Function<NcclId*> create_id{file, "ncclGetUniqueId"};
  Function<Handle*, int, NcclId, int, Config*> join{file, "ncclCommInitRankConfig"};
  Function<Handle, Status*> get_state{file, "ncclCommGetAsyncError"};
  Function<Handle> finalise{file, "ncclCommFinalize"};
  Function<Handle> destroy{file, "ncclCommDestroy"};
  Function<Handle> abort{file, "ncclCommAbort"};
  Function<> start_group{file, "ncclGroupStart"};
  Function<> end_group{file, "ncclGroupEnd"};

  Function<const void*, void*, std::size_t, Type, Op, Handle, CUstream> all_reduce{file, "ncclAllReduce"};
  Function<const void*, void*, std::size_t, Type, Op, Handle, CUstream> reduce_scatter{file,
                                                                                       "ncclReduceScatter"};
  Function<const void*, void*, std::size_t, Type, int, Handle, CUstream> broadcast{file, "ncclBroadcast"};
  Function<const void*, void*, std::size_t, Type, Handle, CUstream> all_gather{file, "ncclAllGather"};
  Function<const void*, std::size_t, Type, int, Handle, CUstream> send{file, "ncclSend"};
  Function<void*, std::size_t, Type, int, Handle, CUstream> receive{file, "ncclRecv"};
};

/// Loads NCCL on first use. Throws `DeviceError` if there is none, or it is too old.
const Library& library();

}  // namespace frit::nccl

/// Takes `in_progress` for success: the caller polls the communicator's state.
template <>
void frit::check_status(nccl::Status status, const char* call);
