// A move is a task on each side. Each lends its storage when its turn comes, and neither waits for the other.
// Whichever is second gives the copy to a worker of the destination.

#include <algorithm>
#include <map>

#include <frit/client.h>
#include <frit/creation.h>

#include "runtime/distributed/handover.h"
#include "runtime/distributed/worker.h"
#include "support/error.h"

namespace frit {
namespace {

using detail::FusionServer;
using detail::Storage;
using distributed::Handover;
using distributed::Worker;

Worker& mover_to(const FusionServer& server) {
  static std::mutex mutex;
  static auto* const movers = new std::map<const FusionServer*, Worker*>;
  const std::scoped_lock lock(mutex);
  Worker*& mover = (*movers)[&server];
  if (mover == nullptr) mover = &Worker::start("frit-mover");
  return *mover;
}

void copy(devices::Backend& to, std::span<std::byte> destination, devices::Backend& from,
          const std::byte* source) {
  constexpr std::size_t relay_bytes = std::size_t{16} << 20;
  if (from.has_host_memory()) {
    to.copy_in(destination.data(), {source, destination.size()});
  } else if (to.has_host_memory()) {
    from.copy_out(destination, source);
  } else if (!to.copy_from_peer(destination.data(), from, source, destination.size())) {
    std::vector<std::byte> relay;
    for (std::size_t done = 0; done < destination.size(); done += relay.size()) {
      relay.resize(std::min(relay_bytes, destination.size() - done));
      from.copy_out(relay, source + done);
      to.copy_in(&destination[done], relay);
    }
  }
}

class Move : public std::enable_shared_from_this<Move> {
 public:
  Move(const Tensor& source, FusionServer& destination)
      : from_device_(source.device()),
        to_device_(destination.device()),
        offset_(source.layout().offset * size_of(source.dtype())),
        mover_(mover_to(destination)) {}

  void queue(const Tensor& source, const Tensor& result, Stream stream) {
    queue_side({Storage::of(source.handle()), false}, from_, stream);
    queue_side({Storage::of(result.handle()), true}, to_, stream);
  }

 private:
  void queue_side(streams::Use use, std::optional<Handover>& side, Stream stream) {
    FusionServer& server = FusionServer::of(use.storage->pool->device());
    const auto hand_over = [self = shared_from_this(), &server, &side](const streams::Batch& batch) {
      side.emplace(server, batch);
      if (--self->missing_sides_ == 0) self->mover_.post([self] { self->run(); });
    };
    streams::DeviceQueues& queues = server.queues();
    server.dispatcher().start(queues.submit(queues.queue_of(stream), std::array{use}, hand_over));
  }

  void run() {
    try {
      for (Handover* side : {&*from_, &*to_}) {
        if (const std::optional<std::string>& obstacle = side->wait()) throw ExecutionError(*obstacle);
      }
      const std::span<std::byte> destination = to_->memory()[0];
      if (!destination.empty()) {
        copy(to_->backend(), destination, from_->backend(), &from_->memory()[0][offset_]);
      }
    } catch (...) {
      to_->fail(fmt::format("change_client from {} to {}: {}", to_string(from_device_), to_string(to_device_),
                            message_of(std::current_exception())));
    }
    from_.reset();
    to_.reset();
  }

  Device from_device_;
  Device to_device_;
  std::int64_t offset_;  ///< Of the source in its storage, in bytes.
  Worker& mover_;
  std::optional<Handover> from_;
  std::optional<Handover> to_;
  std::atomic<int> missing_sides_ = 2;
};

Tensor move(std::string_view call, const GlobalFusionClient& client, const Tensor& tensor, Device device,
            Stream stream) {
  Storage::checked(tensor.handle());
  if (tensor.device() != client.device()) {
    fail("{}: a tensor on {} cannot be used on {}", call, to_string(tensor.device()),
         to_string(client.device()));
  }
  if (device == client.device()) return tensor;
  Tensor result = empty(tensor.shape(), tensor.dtype(), device);
  const Tensor source =
      tensor.layout().is_contiguous() ? tensor : client.register_op(stream, {OpCode::cast, {tensor}});
  std::make_shared<Move>(source, FusionServer::of(device))->queue(source, result, stream);
  return result;
}

Tensor move_kind(std::string_view call, bool is_right_kind, const GlobalFusionClient& client,
                 const Tensor& tensor, Device device, Stream stream) {
  if (tensor.defined() && !is_right_kind) fail("{}: the tensor is {}", call, to_string(tensor));
  return move(call, client, tensor, device, stream);
}

}  // namespace

Tensor GlobalFusionClient::change_client_float(const Tensor& tensor, GlobalFusionClient destination,
                                               Stream stream) const {
  return move_kind("change_client_float", is_float(tensor.dtype()), *this, tensor, destination.device(),
                   stream);
}

Tensor GlobalFusionClient::change_client_int(const Tensor& tensor, GlobalFusionClient destination,
                                             Stream stream) const {
  return move_kind("change_client_int", is_integer(tensor.dtype()), *this, tensor, destination.device(),
                   stream);
}

Tensor GlobalFusionClient::change_client_bool(const Tensor& tensor, GlobalFusionClient destination,
                                              Stream stream) const {
  return move_kind("change_client_bool", tensor.dtype() == DType::boolean, *this, tensor,
                   destination.device(), stream);
}

QuantizedTensor GlobalFusionClient::change_client_quantized(const QuantizedTensor& tensor,
                                                            GlobalFusionClient destination,
                                                            Stream stream) const {
  const auto move_part = [&](const Tensor& part) {
    return move("change_client_quantized", *this, part, destination.device(), stream);
  };
  return {move_part(tensor.values()), move_part(tensor.scales()), tensor.scheme(),
          tensor.zero_points().defined() ? move_part(tensor.zero_points()) : Tensor()};
}

Tensor to_device(const Tensor& tensor, Device device) {
  return move("to_device", GlobalFusionClient::of(tensor), tensor, device, Stream::current());
}

QuantizedTensor to_device(const QuantizedTensor& tensor, Device device) {
  return GlobalFusionClient::of(tensor.values()).change_client_quantized(tensor, GlobalFusionClient(device));
}

}  // namespace frit
