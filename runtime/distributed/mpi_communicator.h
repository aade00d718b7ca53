#pragma once

#include <memory>

#include "devices/communicator.h"

namespace frit::distributed {

struct MpiWorld {
  std::unique_ptr<devices::Communicator> communicator;
  int rank = 0;
  int size = 0;
};

/// A duplicate of `MPI_COMM_WORLD`, so that the host program's messages never meet Frit's. MPI frees it when
/// it is finalised. Every process must call this; it throws `DeviceError`.
MpiWorld connect_with_mpi(Deadline deadline);

}  // namespace frit::distributed
