#pragma once

#include "devices/driver_api/matmul_shape.h"
#include "devices/driver_api/queue.h"

namespace frit::devices::driver_api {

/// A vendor's BLAS on one queue, for one thread at a time. It logs its failures and throws none, since a
/// generated kernel can stand in.
template <class Driver>
class ProductLibrary {
 public:
  virtual ~ProductLibrary() = default;

  virtual bool is_installed() = 0;

  // These need the queue's context to be current.

  /// Returns whether it has queued the call.
  virtual bool run(Rail rail, const MatmulCall& call) = 0;
  /// A graph that makes the call, for use on that rail; or null.
  virtual OwnedGraph<Driver> capture(Rail rail, const MatmulCall& call) = 0;
};

}  // namespace frit::devices::driver_api
