#pragma once

#include "bench/measure.h"

namespace frit::bench {

/// Two independent chains of small matrix products, of which one alone leaves most of a GPU idle.
class TwoChains {
 public:
  TwoChains(Device device, bool small);

  /// Runs each chain on its stream, and waits for both. The streams may be the same.
  Tensors run(Stream first, Stream second) const;

  /// The outputs of `run`, in f64.
  Tensors exact() const;

 private:
  GlobalFusionClient client_;
  bool small_;
  Tensors inputs_;  ///< The start of each chain, and the weights that they share.
};

}  // namespace frit::bench
