// The host's transport knows no deadline, so its calls are made on threads that can be left behind.

#include "runtime/distributed/transport_communicator.h"

#include <map>

#include "runtime/distributed/host_communicator.h"
#include "runtime/distributed/worker.h"
#include "support/error.h"

namespace frit::distributed {
namespace {

using devices::Call;
using devices::Collective;
using devices::Route;

class TransportCommunicator final : public HostCommunicator {
 public:
  explicit TransportCommunicator(std::shared_ptr<Transport> transport) : transport_(std::move(transport)) {}

  ~TransportCommunicator() override {
    for (const auto& [route, caller] : callers_) caller->retire();
  }
  TransportCommunicator(const TransportCommunicator&) = delete;
  TransportCommunicator& operator=(const TransportCommunicator&) = delete;

  std::vector<std::byte> exchange(std::span<const std::byte> own, Deadline deadline) override {
    const auto all = std::make_shared<std::vector<std::byte>>(own.size() * transport_->size());
    call(collectives, deadline, [all, part = std::vector(own.begin(), own.end())](Transport& transport) {
      transport.all_gather(part, *all);
    });
    return *all;
  }

  void send(Route route, std::span<const std::byte> bytes, Deadline deadline) override {
    call(route, deadline,
         [=](Transport& transport) { transport.send(route.to, Transport::message_tag, bytes); });
  }

  void receive(Route route, std::span<std::byte> bytes, Deadline deadline) override {
    call(route, deadline,
         [=](Transport& transport) { transport.receive(route.from, Transport::message_tag, bytes); });
  }

  void close(bool is_healthy) noexcept override {
    if (!is_healthy) transport_->abandon();
  }

 private:
  static constexpr Route collectives = {-1, -1};

  void run_on_host(const Call& what, std::span<const devices::Buffers> ranks, Deadline deadline) override {
    call(collectives, deadline, [what, buffers = ranks[0]](Transport& transport) {
      const auto [input, output] = buffers;
      switch (what.collective) {
        case Collective::all_reduce: return transport.all_reduce(input, what.dtype, what.reduction);
        case Collective::broadcast: return transport.broadcast(input, what.root);
        case Collective::all_gather: return transport.all_gather(input, output);
        case Collective::reduce_scatter:
          return transport.reduce_scatter(input, output, what.dtype, what.reduction);
        case Collective::all_to_all: return transport.all_to_all(input, output);
        case Collective::barrier: return;
      }
    });
  }

  void call(Route route, Deadline deadline, std::function<void(Transport&)> step) {
    std::unique_lock lock(mutex_);
    Worker*& caller = callers_[route];
    if (caller == nullptr) caller = &Worker::start("frit-transport");
    lock.unlock();
    try {
      if (caller->run_until([transport = transport_, step = std::move(step)] { step(*transport); }, deadline))
        return;
    } catch (...) {
      fail<DeviceError>("the transport failed: {}", message_of(std::current_exception()));
    }
    fail<devices::TimedOut>("waiting for the transport");
  }

  std::shared_ptr<Transport> transport_;
  std::mutex mutex_;
  std::map<Route, Worker*> callers_;
};

}  // namespace

std::unique_ptr<devices::Communicator> connect_with_transport(std::shared_ptr<Transport> transport) {
  return std::make_unique<TransportCommunicator>(std::move(transport));
}

}  // namespace frit::distributed
