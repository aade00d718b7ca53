// Ranks wait for each other in a non-blocking exchange, which can sleep. The data then goes in a blocking
// call, which has Open MPI's better algorithms, on a thread that can be left behind at the deadline.

#include "runtime/distributed/mpi_communicator.h"

#include <limits>

#include <frit/transport.h>

#include "runtime/distributed/combine.h"
#include "runtime/distributed/host_communicator.h"
#include "runtime/distributed/mpi_library.h"
#include "runtime/distributed/pairwise.h"
#include "runtime/distributed/worker.h"

namespace frit::distributed {
namespace {

using devices::Buffers;
using devices::Call;
using devices::Collective;
using mpi::Handle;
using mpi::library;

/// Counts are `int`s, so more than this goes in pieces.
constexpr std::size_t max_bytes = std::size_t{1} << 30;

/// MPI has no 16-bit floats, and leaves NaN and overflow open. So all but float sums are reduced by
/// `combine`.
class Arithmetic {
 public:
  static const Arithmetic& get() {
    static const Arithmetic instance;
    return instance;
  }

  Handle byte() const { return byte_; }

  std::pair<Handle, Handle> type_and_op(DType dtype, Reduction reduction) const {
    if (reduction == Reduction::sum && dtype == DType::f32) return {float_, sum_};
    if (reduction == Reduction::sum && dtype == DType::f64) return {double_, sum_};
    return {types_[static_cast<std::size_t>(dtype)], ops_[static_cast<std::size_t>(reduction)]};
  }

 private:
  Arithmetic() {
    for (const DType dtype : all_dtypes) {
      Handle& type = types_[static_cast<std::size_t>(dtype)];
      library().create_type(size_of(dtype), byte_, &type);
      library().commit_type(&type);
    }
    create_op<Reduction::sum>();
    create_op<Reduction::min>();
    create_op<Reduction::max>();
  }

  template <Reduction reduction>
  void create_op() {
    const auto apply = [](void* term, void* total, int* count, Handle* type) {
      const auto& types = get().types_;
      const DType dtype = all_dtypes[std::ranges::find(types, *type) - types.begin()];
      combine(dtype, reduction,
              {static_cast<std::byte*>(total), static_cast<std::size_t>(*count) * size_of(dtype)},
              static_cast<const std::byte*>(term));
    };
    library().create_op(apply, /*commutes=*/1, &ops_[static_cast<std::size_t>(reduction)]);
  }

  Handle byte_ = library().object("ompi_mpi_byte");
  Handle float_ = library().object("ompi_mpi_float");
  Handle double_ = library().object("ompi_mpi_double");
  Handle sum_ = library().object("ompi_mpi_op_sum");
  std::array<Handle, all_dtypes.size()> types_{};
  std::array<Handle, 4> ops_{};
};

void wait_for(Handle& request, const char* call, Deadline deadline) {
  const auto is_done = [&] {
    int done = 0;
    library().test(&request, &done, nullptr);
    return done != 0;
  };
  if (!poll_until(deadline, is_done)) mpi::give_up(call);
}

/// Calls `step(data, count)` for each piece.
template <class Byte>
void in_pieces(std::span<Byte> bytes, int element_size, const auto& step) {
  for (std::size_t done = 0; done < bytes.size(); done += max_bytes) {
    step(&bytes[done], static_cast<int>(std::min(max_bytes, bytes.size() - done) / element_size));
  }
}

class MpiCommunicator final : public HostCommunicator {
 public:
  explicit MpiCommunicator(Handle world) : world_(world) {
    library().set_error_handler(world, library().object("ompi_mpi_errors_return"));
    library().get_rank(world, &rank_);
    library().get_size(world, &size_);
  }

  int rank() const { return rank_; }
  int size() const { return size_; }

  std::vector<std::byte> exchange(std::span<const std::byte> own, Deadline deadline) override {
    mpi::require_usable();
    // Freed only on success, since MPI may go on writing to it.
    auto* all = new std::vector<std::byte>(own.size() * size_);
    std::ranges::copy(own, &(*all)[own.size() * rank_]);
    Handle request = nullptr;
    const auto bytes = static_cast<int>(own.size());
    library().start_all_gather(mpi::in_place(), bytes, arithmetic_.byte(), all->data(), bytes,
                               arithmetic_.byte(), world_, &request);
    wait_for(request, "MPI_Iallgather", deadline);
    return std::move(*std::unique_ptr<std::vector<std::byte>>(all));
  }

  void send(devices::Route route, std::span<const std::byte> bytes, Deadline deadline) override {
    send(route.to, Transport::message_tag, bytes, deadline);
  }
  void receive(devices::Route route, std::span<std::byte> bytes, Deadline deadline) override {
    receive(route.from, Transport::message_tag, bytes, deadline);
  }

 private:
  void send(int to, int tag, std::span<const std::byte> bytes, Deadline deadline) const {
    mpi::require_usable();
    in_pieces(bytes, 1, [&](const void* data, int count) {
      Handle request = nullptr;
      library().start_send(data, count, arithmetic_.byte(), to, tag, world_, &request);
      wait_for(request, "MPI_Isend", deadline);
    });
  }

  void receive(int from, int tag, std::span<std::byte> bytes, Deadline deadline) const {
    mpi::require_usable();
    in_pieces(bytes, 1, [&](void* data, int count) {
      Handle request = nullptr;
      library().start_receive(data, count, arithmetic_.byte(), from, tag, world_, &request);
      wait_for(request, "MPI_Irecv", deadline);
    });
  }

  void run_on_host(const Call& call, std::span<const Buffers> ranks, Deadline deadline) override {
    constexpr std::array calls = {"MPI_Allreduce", "MPI_Bcast", "MPI_Allgather", "MPI_Reduce_scatter_block",
                                  "MPI_Alltoall"};
    if (caller_ == nullptr) caller_ = &Worker::start("frit-mpi");
    if (!caller_->run_until([this, call, buffers = ranks[0]] { carry(call, buffers); }, deadline)) {
      mpi::give_up(calls.at(static_cast<std::size_t>(call.collective)));
    }
  }

  void carry(const Call& call, Buffers buffers) const {
    const auto [input, output] = buffers;
    if (call.collective == Collective::all_reduce) {
      all_reduce(call, input);
    } else if (call.collective == Collective::broadcast) {
      broadcast(input, call.root);
    } else if (call.collective == Collective::all_gather) {
      all_gather(input, output);
    } else if (call.collective == Collective::all_to_all) {
      all_to_all(input, output);
    } else {
      reduce_scatter(call, input, output);
    }
  }

  void all_reduce(const Call& call, std::span<std::byte> bytes) const {
    const std::pair how = arithmetic_.type_and_op(call.dtype, call.reduction);
    in_pieces(bytes, size_of(call.dtype), [&](void* data, int count) {
      library().all_reduce(mpi::in_place(), data, count, how.first, how.second, world_);
    });
  }

  void broadcast(std::span<std::byte> bytes, int root) const {
    in_pieces(bytes, 1, [&](void* data, int count) {
      library().broadcast(data, count, arithmetic_.byte(), root, world_);
    });
  }

  void all_gather(std::span<const std::byte> part, std::span<std::byte> whole) const {
    if (whole.size() <= max_bytes) {
      const auto count = static_cast<int>(part.size());
      library().all_gather(part.data(), count, arithmetic_.byte(), whole.data(), count, arithmetic_.byte(),
                           world_);
      return;
    }
    std::ranges::copy(part, &whole[rank_ * part.size()]);
    for (int root = 0; root < size_; ++root) broadcast(whole.subspan(root * part.size(), part.size()), root);
  }

  void all_to_all(std::span<const std::byte> input, std::span<std::byte> output) const {
    const std::size_t part = input.size() / size_;
    if (part <= max_bytes) {
      const auto count = static_cast<int>(part);
      library().all_to_all(input.data(), count, arithmetic_.byte(), output.data(), count, arithmetic_.byte(),
                           world_);
      return;
    }
    std::ranges::copy(input.subspan(rank_ * part, part), &output[rank_ * part]);
    with_each_peer(
        rank_, size_,
        [&](int peer) { send(peer, Transport::collective_tag, input.subspan(peer * part, part), never); },
        [&](int peer) {
          receive(peer, Transport::collective_tag, output.subspan(peer * part, part), never);
        });
  }

  void reduce_scatter(const Call& call, std::span<std::byte> whole, std::span<std::byte> part) const {
    if (whole.size() <= max_bytes) {
      const auto [type, op] = arithmetic_.type_and_op(call.dtype, call.reduction);
      library().reduce_scatter(whole.data(), part.data(), static_cast<int>(part.size() / size_of(call.dtype)),
                               type, op, world_);
      return;
    }
    all_reduce(call, whole);
    std::ranges::copy(whole.subspan(rank_ * part.size(), part.size()), part.begin());
  }

  Handle world_;
  int rank_ = 0;
  int size_ = 0;
  const Arithmetic& arithmetic_ = Arithmetic::get();
  Worker* caller_ = nullptr;
};

}  // namespace

MpiWorld connect_with_mpi(Deadline deadline) {
  // Threads may not start collectives on one communicator at the same time.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  mpi::start(deadline);
  static Handle duplicate = nullptr;  // Static, since MPI may set it after the deadline.
  Handle request = nullptr;
  library().start_duplicate(library().object("ompi_mpi_comm_world"), &duplicate, &request);
  wait_for(request, "MPI_Comm_idup", deadline);
  auto communicator = std::make_unique<MpiCommunicator>(duplicate);
  const int rank = communicator->rank();
  const int size = communicator->size();
  return {std::move(communicator), rank, size};
}

}  // namespace frit::distributed
