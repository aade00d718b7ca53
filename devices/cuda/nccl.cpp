// NCCL's kernels go to a stream of their own, and start only when their inputs are complete and every rank
// has said that it is ready. No rail waits for them, so other work goes on beside a late or dead rank.

#include "devices/cuda/nccl.h"

#include <bit>
#include <map>
#include <mutex>
#include <set>

#include "devices/cuda/nccl_library.h"
#include "devices/cuda/queue_of.h"
#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"

namespace frit::devices {
namespace {

using cuda::driver;
using nccl::library;
using nccl::Status;
using nccl::Type;

constexpr std::size_t max_exchanged_bytes = 1024;
constexpr auto time_to_close = std::chrono::seconds(10);

std::optional<Type> type_of(DType dtype) {
  // A boolean is 0 or 1 by the time that it is reduced.
  constexpr std::array<std::optional<Type>, all_dtypes.size()> types = {
      Type::u8,  Type::u8,  std::nullopt, Type::u32,  Type::u64, Type::i8, std::nullopt,
      Type::i32, Type::i64, Type::f16,    Type::bf16, Type::f32, Type::f64};
  return types[static_cast<std::size_t>(dtype)];
}

nccl::Op op_of(Reduction reduction) {
  if (reduction == Reduction::sum) return nccl::Op::sum;
  return reduction == Reduction::min ? nccl::Op::min : nccl::Op::max;
}

using Locks = std::vector<std::unique_lock<std::mutex>>;

/// Two threads may not issue work for one device at the same time, even to different communicators.
std::mutex& issuing_mutex(const Backend* device) {
  static std::mutex mutex;
  static auto* const of_devices = new std::map<const Backend*, std::mutex>;
  const std::scoped_lock lock(mutex);
  return (*of_devices)[device];
}

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(std::span<Backend* const> devices, int size, std::unique_ptr<Communicator> between_hosts)
      : size_(size), between_hosts_(std::move(between_hosts)) {
    for (Backend* device : devices) {
      const cuda::Queue& queue = cuda::queue_of(*device);
      const cuda::ContextScope scope = queue.enter();
      ranks_.push_back({device, &queue, queue.create_stream()});
    }
  }

  ~NcclCommunicator() override { close(false); }
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  void join(const NcclId& id, int first_rank, Deadline deadline) {
    first_rank_ = first_rank;
    issue("ncclCommInitRankConfig", deadline, [&](std::size_t i) {
      nccl::Config config;
      library().join(&ranks_[i].handle, size_, id, first_rank + static_cast<int>(i), &config);
    });
    if (has_remote_ranks() && !between_hosts_)
      mailbox_ = ranks_[0].device->pinned_allocator().allocate(size_ * max_exchanged_bytes, 0);
  }

  bool can_reduce(DType dtype) const override { return type_of(dtype).has_value(); }

  void run(const Call& call, Deadline deadline) override {
    constexpr std::array names = {"ncclAllReduce", "ncclBroadcast", "ncclAllGather", "ncclReduceScatter",
                                  "ncclSend"};
    const char* name = names.at(static_cast<std::size_t>(call.collective));
    Locks locks = issue(name, deadline, [&](std::size_t i) {
      for (const Buffers& buffers : call.local_ranks[i].buffers) add(call, ranks_[i], buffers);
    });
    // Kernels of two communicators can deadlock unless all devices run them in one order, so groups that
    // share a device take turns. Another process might take its turns in another order, and must not be
    // waited for.
    if (has_remote_ranks()) locks.clear();
    wait(name, deadline, [](const Rank& rank) {
      const cuda::ContextScope scope = rank.queue->enter();
      const CUresult status = driver().query_stream.attempt(rank.stream.get());
      if (status != CUDA_ERROR_NOT_READY) check_status(status, "cuStreamQuery");
      return status == CUDA_SUCCESS;
    });
  }

  std::vector<std::byte> exchange(std::span<const std::byte> own, Deadline deadline) override {
    if (!has_remote_ranks()) return {own.begin(), own.end()};
    if (between_hosts_) return between_hosts_->exchange(own, deadline);
    if (own.size() > max_exchanged_bytes) fail<DeviceError>("cannot exchange {} bytes", own.size());
    Backend& device = *ranks_[0].device;
    const std::span all(static_cast<std::byte*>(mailbox_.data()), own.size() * size_);
    const std::span part = all.subspan(own.size() * first_rank_, own.size());
    std::ranges::copy(own, part.begin());
    run({.collective = Collective::all_gather, .local_ranks = {{&device, {{part, all}}}}}, deadline);
    return {all.begin(), all.end()};
  }

  // One NCCL communicator runs its calls in order, so two ranks that both sent first would wait for ever.
  bool can_send() const override { return between_hosts_ != nullptr; }
  void send(Route route, std::span<const std::byte> bytes, Deadline deadline) override {
    between_hosts_->send(route, bytes, deadline);
  }
  void receive(Route route, std::span<std::byte> bytes, Deadline deadline) override {
    between_hosts_->receive(route, bytes, deadline);
  }

  void close(bool is_healthy) noexcept override {
    // Another rank may still need data that this one's proxy thread is sending.
    is_healthy = is_healthy && try_to("finalise", [&] {
                   issue("ncclCommFinalize", deadline_in(time_to_close),
                         [&](std::size_t i) { library().finalise(ranks_[i].handle); });
                 });
    for (Rank& rank : ranks_) {
      if (rank.handle == nullptr) continue;
      try_to("close", [&] {
        const cuda::ContextScope scope = rank.queue->enter();
        (is_healthy ? library().destroy : library().abort)(std::exchange(rank.handle, nullptr));
      });
    }
    if (between_hosts_) between_hosts_->close(is_healthy);
  }

 private:
  struct Rank {
    Backend* device;
    const cuda::Queue* queue;
    cuda::Owned<CUstream> stream;
    nccl::Handle handle = nullptr;
  };

  bool has_remote_ranks() const { return std::ssize(ranks_) < size_; }

  static bool try_to(const char* action, const auto& step) {
    try {
      step();
      return true;
    } catch (const std::exception& error) {
      log_message(LogLevel::info, "NCCL could not {} a communicator: {}", action, error.what());
      return false;
    }
  }

  void add(const Call& call, const Rank& rank, const Buffers& buffers) const {
    const auto [input, output] = buffers;
    CUstream stream = rank.stream.get();
    if (call.collective == Collective::broadcast) {
      library().broadcast(input.data(), output.data(), input.size(), Type::u8, call.root, rank.handle,
                          stream);
    } else if (call.collective == Collective::all_gather) {
      library().all_gather(input.data(), output.data(), input.size(), Type::u8, rank.handle, stream);
    } else if (call.collective == Collective::all_to_all) {
      const std::size_t part = input.size() / size_;
      for (int peer = 0; peer < size_; ++peer) {
        library().send(&input[peer * part], part, Type::u8, peer, rank.handle, stream);
        library().receive(&output[peer * part], part, Type::u8, peer, rank.handle, stream);
      }
    } else {
      const auto& reduce =
          call.collective == Collective::all_reduce ? library().all_reduce : library().reduce_scatter;
      reduce(input.data(), output.data(), output.size() / size_of(call.dtype), type_of(call.dtype).value(),
             op_of(call.reduction), rank.handle, stream);
    }
  }

  /// Makes the calls of all local ranks as one group, which one thread must, and waits until NCCL has taken
  /// them. Until then it allows no other call, and the streams may not have the kernels yet.
  Locks issue(const char* name, Deadline deadline, const auto& call_for_rank) {
    std::set<std::mutex*> in_one_order;
    for (const Rank& rank : ranks_) in_one_order.insert(&issuing_mutex(rank.device));
    Locks locks;
    for (std::mutex* mutex : in_one_order) locks.emplace_back(*mutex);

    const cuda::ContextScope any = ranks_[0].queue->enter();
    library().start_group();
    try {
      for (std::size_t i = 0; i < ranks_.size(); ++i) {
        const cuda::ContextScope scope = ranks_[i].queue->enter();
        call_for_rank(i);
      }
    } catch (...) {
      std::ignore = library().end_group.attempt();  // It repeats the error, and drops the group's calls.
      throw;
    }
    library().end_group();
    wait(name, deadline, [](const Rank&) { return true; });
    return locks;
  }

  void wait(const char* name, Deadline deadline, const auto& is_done) const {
    const auto are_done = [&] {
      bool all = true;
      for (const Rank& rank : ranks_) {
        Status state = Status::success;
        library().get_state(rank.handle, &state);
        check_status(state, name);
        all &= state == Status::success && is_done(rank);
      }
      return all;
    };
    if (!poll_until(deadline, are_done)) fail<TimedOut>("waiting for the other ranks in {}", name);
  }

  int size_;
  int first_rank_ = 0;
  std::vector<Rank> ranks_;
  std::unique_ptr<Communicator> between_hosts_;
  Buffer mailbox_;  ///< Pinned memory for `exchange`, if that has no other way to other processes.
};

}  // namespace

std::unique_ptr<Communicator> connect_with_nccl(const NcclId& id, std::span<Backend* const> devices,
                                                int first_rank, int size, Deadline deadline,
                                                std::unique_ptr<Communicator> between_hosts) {
  // The variable overrides a communicator's own configuration.
  if (std::ssize(devices) < size && text_setting("NCCL_COMM_BLOCKING") == "1") {
    fail<DeviceError>("with NCCL_COMM_BLOCKING=1 no timeout could end the wait for a missing rank: unset it");
  }
  auto communicator = std::make_unique<NcclCommunicator>(devices, size, std::move(between_hosts));
  communicator->join(id, first_rank, deadline);
  return communicator;
}

CardId card_of(Backend& device) {
  CUuuid uuid{};
  driver().get_device_uuid(&uuid, cuda::queue_of(device).device());
  return std::bit_cast<CardId>(uuid);
}

}  // namespace frit::devices
