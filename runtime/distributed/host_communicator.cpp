#include "runtime/distributed/host_communicator.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "runtime/distributed/combine.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/parallel.h"

namespace frit::distributed {
namespace {

using devices::Buffers;
using devices::Call;
using devices::Collective;

bool is_staged(const Call::Rank& rank) { return rank.buffers.size() > 1 || !rank.backend->has_host_memory(); }

Buffers stage(const Call::Rank& rank, std::vector<std::byte>& memory) {
  std::size_t input_bytes = 0;
  for (const Buffers& each : rank.buffers) input_bytes += each.input.size();
  const Buffers& first = rank.buffers.front();
  const bool is_in_place = first.input.data() == first.output.data();
  const std::size_t bytes = input_bytes + (is_in_place ? 0 : first.output.size());
  if (memory.size() < bytes) memory.resize(bytes);

  const std::span<std::byte> all(memory.data(), bytes);
  std::size_t offset = 0;
  for (const Buffers& each : rank.buffers) {
    rank.backend->copy_out(all.subspan(offset, each.input.size()), each.input.data());
    offset += each.input.size();
  }
  return {all.first(input_bytes), is_in_place ? all : all.subspan(input_bytes)};
}

void unstage(const Call::Rank& rank, std::span<const std::byte> output) {
  for (const Buffers& each : rank.buffers) {
    rank.backend->copy_in(each.output.data(), output.first(each.output.size()));
    output = output.subspan(each.output.size());
  }
}

/// Works in slices that stay in the cache while every rank's part is added to them or copied from them.
class SharedMemory final : public HostCommunicator {
 public:
  std::vector<std::byte> exchange(std::span<const std::byte> own, Deadline /*deadline*/) override {
    return {own.begin(), own.end()};
  }

  void send(devices::Route route, std::span<const std::byte> bytes, Deadline /*deadline*/) override {
    std::vector<std::byte> message(bytes.begin(), bytes.end());
    const std::scoped_lock lock(mutex_);
    messages_[route].push_back(std::move(message));
    message_arrived_.notify_all();
  }

  void receive(devices::Route route, std::span<std::byte> bytes, Deadline deadline) override {
    std::unique_lock lock(mutex_);
    auto& waiting = messages_[route];
    if (!message_arrived_.wait_until(lock, deadline, [&] { return !waiting.empty(); })) {
      fail<devices::TimedOut>("waiting for rank {}", route.from);
    }
    const std::vector<std::byte> message = std::move(waiting.front());
    waiting.pop_front();
    lock.unlock();
    std::ranges::copy(message, bytes.begin());
  }

 private:
  void run_on_host(const Call& call, std::span<const Buffers> ranks, Deadline /*deadline*/) override {
    constexpr std::int64_t slice_bytes = 128 << 10;
    const std::int64_t bytes = std::min(std::ssize(ranks[0].input), std::ssize(ranks[0].output)) /
                               (call.collective == Collective::all_to_all ? std::ssize(ranks) : 1);
    parallel_for(ceil_divide(bytes, slice_bytes), [&](std::int64_t slice) {
      const std::int64_t start = slice * slice_bytes;
      run_slice(call, ranks, bytes, start, std::min(slice_bytes, bytes - start));
    });
  }

  static void run_slice(const Call& call, std::span<const Buffers> ranks, std::size_t part_bytes,
                        std::size_t start, std::size_t length) {
    const auto reduce = [&](std::size_t offset) {
      const std::span<std::byte> total = ranks[0].input.subspan(offset, length);
      for (const Buffers& rank : ranks.subspan(1)) {
        combine(call.dtype, call.reduction, total, &rank.input[offset]);
      }
      return total.data();
    };
    const auto give = [&](const std::byte* source, std::span<const Buffers> receivers, std::size_t offset) {
      for (const Buffers& rank : receivers) {
        if (&rank.output[offset] != source) std::copy_n(source, length, &rank.output[offset]);
      }
    };
    if (call.collective == Collective::all_reduce) return give(reduce(start), ranks, start);
    if (call.collective == Collective::broadcast) return give(&ranks[call.root].input[start], ranks, start);
    for (std::size_t part = 0; part < ranks.size(); ++part) {
      const std::size_t in_whole = (part * part_bytes) + start;
      if (call.collective == Collective::all_gather) {
        give(&ranks[part].input[start], ranks, in_whole);
      } else if (call.collective == Collective::reduce_scatter) {
        give(reduce(in_whole), ranks.subspan(part, 1), start);
      } else {
        for (std::size_t from = 0; from < ranks.size(); ++from) {
          give(&ranks[from].input[in_whole], ranks.subspan(part, 1), (from * part_bytes) + start);
        }
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable message_arrived_;
  std::map<devices::Route, std::deque<std::vector<std::byte>>> messages_;
};

}  // namespace

void HostCommunicator::run(const Call& call, Deadline deadline) {
  stages_.resize(call.local_ranks.size());
  std::vector<Buffers> on_host;
  for (const Call::Rank& rank : call.local_ranks) {
    on_host.push_back(is_staged(rank) ? stage(rank, stages_[on_host.size()]) : rank.buffers.front());
  }
  run_on_host(call, on_host, deadline);
  for (std::size_t i = 0; i < on_host.size(); ++i) {
    if (is_staged(call.local_ranks[i])) unstage(call.local_ranks[i], on_host[i].output);
  }
}

std::unique_ptr<devices::Communicator> connect_in_memory() { return std::make_unique<SharedMemory>(); }

}  // namespace frit::distributed
