#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <frit/collectives.h>
#include <frit/transport.h>

namespace torch_frit {

/// What torch's collectives mean, in Frit's. Each call queues its part, and returns new tensors.
class Ranks {
 public:
  using Tensors = std::vector<frit::Tensor>;
  /// Beyond `frit::Reduction`.
  enum class Fold : std::uint8_t { sum, mean, min, max, product, bit_and, bit_or, bit_xor };

  /// Waits for the other ranks.
  Ranks(std::shared_ptr<frit::Transport> transport, frit::Timeout timeout);

  void set_timeout(frit::Timeout timeout);

  /// Waits for all that has been queued, and reports no failure.
  void finish();

  /// A rank's device is that of its first collective, which waits for the others.
  frit::CollectiveGroup group_on(frit::Device device);
  std::optional<frit::Device> device();

  frit::Tensor all_reduce(const frit::Tensor& x, Fold fold);
  /// This rank's equal part of the flattened all-reduce.
  frit::Tensor reduce_scatter(const frit::Tensor& x, Fold fold);

  /// The `x` of each rank. They may differ in shape, as `models` do.
  Tensors all_gather(const frit::Tensor& x, const Tensors& models);

  /// Sends each rank its part, and returns what each sent here, like `models`. An undefined one stands for no
  /// message. Either list may be empty.
  Tensors exchange(const Tensors& parts, const Tensors& models);

 private:
  std::shared_ptr<frit::Transport> transport_;
  frit::CollectiveGroup messages_;  ///< On a CPU device, so that it can be set up before the rank has chosen.
  std::mutex mutex_;
  frit::Timeout timeout_;
  std::optional<frit::CollectiveGroup> collectives_;
};

}  // namespace torch_frit
