#pragma once

#include <memory>
#include <string>

#include "devices/communicator.h"
#include "runtime/distributed/handover.h"

namespace frit::distributed {

/// What the ranks must agree on.
struct Description {
  devices::Collective collective = devices::Collective::barrier;
  DType dtype = DType::f32;
  Dims shape;
  Reduction reduction = Reduction::sum;
  int root = 0;

  std::string_view name() const;
  /// As `all_reduce(f32[4,3], sum)`. Two descriptions are equal if these are.
  std::string text() const;
  std::int64_t bytes() const { return Layout{shape}.element_count() * size_of(dtype); }
};

/// One rank's part in one collective.
struct Request {
  Description description;
  DType carried_as = DType::f32;
  std::int64_t number = 0;
  bool ends_call = false;
  /// Of the input and then the output, which may be one. Null until the rank's server has got this far.
  std::unique_ptr<Handover> handover;
};

}  // namespace frit::distributed
