#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <frit/device.h>
#include <frit/export.h>
#include <frit/tensor.h>

namespace frit {

class Transport;

namespace detail {
class Group;
}

using Timeout = std::chrono::duration<double>;

/// What the ranks of a group of CUDA devices find each other by. One makes it, and sends it to the others.
using NcclId = std::array<std::byte, 128>;
FRIT_API NcclId create_nccl_id();

/// Whether a launcher such as `mpirun` started this process. It does not load MPI.
FRIT_API bool is_mpi_process();

/// Ranks that run collectives together, each on a device: a cheap, copyable, thread-safe handle. For the
/// devices of one process, see `GlobalFusionClient::ensure_collective_init`.
///
/// A group fails for good when a rank misses a deadline or the ranks disagree. The results of its collectives
/// then carry that error.
class FRIT_API CollectiveGroup {
 public:
  // Every rank calls one of these three, which wait for the others and throw `DeviceError` after `timeout`.
  // That is `FRIT_COLLECTIVE_TIMEOUT` by default, and also holds for the group's collectives.

  /// The processes of `MPI_COMM_WORLD`, with one device each. Later calls for the device give the same group.
  static CollectiveGroup over_mpi(Device device, std::optional<Timeout> timeout = std::nullopt);
  /// `size` CUDA devices whose owners have shared an id.
  static CollectiveGroup over_nccl(Device device, const NcclId& id, int rank, int size,
                                   std::optional<Timeout> timeout = std::nullopt);
  /// The ranks of the host's own transport, with one device each. The group keeps it for good.
  static CollectiveGroup over_transport(Device device, std::shared_ptr<Transport> transport,
                                        std::optional<Timeout> timeout = std::nullopt);

  const std::string& name() const;
  int size() const;
  /// The devices of the ranks that this process has, in order of rank.
  const std::vector<Device>& devices() const;
  /// Throws `InvalidArgument` for another device.
  int rank_of(Device device) const;

  /// How long a rank that is ready waits for a collective to finish.
  void set_timeout(Timeout timeout) const;

  /// How many times the ranks have communicated. Small all-reduces share a call.
  std::int64_t call_count() const;

  friend bool operator==(const CollectiveGroup&, const CollectiveGroup&) = default;

 private:
  friend class detail::Group;
  explicit CollectiveGroup(detail::Group& group) : group_(&group) {}

  detail::Group* group_;
};

/// Booleans have only `min` and `max`, and only floats have `mean`.
enum class Reduction : std::uint8_t { sum, mean, min, max };

// Each of these queues the part of one rank, the one on the device of `x`, on the current stream. It returns
// a new tensor at once, and runs even if nobody reads that. All ranks must make the same calls in the same
// order.

FRIT_API Tensor all_reduce(const CollectiveGroup& group, const Tensor& x,
                           Reduction reduction = Reduction::sum);

/// The root's `x`. On the other ranks only its shape and dtype count.
FRIT_API Tensor broadcast(const CollectiveGroup& group, const Tensor& x, int root);

/// Every rank's `x`, along a new first axis.
FRIT_API Tensor all_gather(const CollectiveGroup& group, const Tensor& x);

/// Splits the first axis of the `all_reduce` into equal parts, and gives rank `i` part `i`.
FRIT_API Tensor reduce_scatter(const CollectiveGroup& group, const Tensor& x,
                               Reduction reduction = Reduction::sum);

/// Splits the first axis of `x` into equal parts. Rank `i` gets part `i` of every rank's, in order of rank.
FRIT_API Tensor all_to_all(const CollectiveGroup& group, const Tensor& x);

/// Is done when the stream's earlier work is done on every rank. A sync waits for that.
FRIT_API void barrier(const CollectiveGroup& group, Device device);

// Messages between two ranks are queued in the same way. Those from one to the other keep their order, and
// wait for no other message or collective. A group from `over_nccl` has none.

FRIT_API void send(const CollectiveGroup& group, const Tensor& x, int to);

/// On the rank of that device. The result fails if the message has another shape or dtype.
FRIT_API Tensor receive(const CollectiveGroup& group, int from, const Dims& shape, DType dtype,
                        Device device = default_device());

}  // namespace frit
