// The client's calls that hand a tensor's value, or its memory, to the caller.

#include <algorithm>

#include <frit/client.h>

#include "devices/cpu/memory.h"
#include "runtime/server.h"
#include "runtime/transfers.h"
#include "support/error.h"

namespace frit {
namespace {

using detail::FusionServer;
using detail::Storage;

void require_kind(std::string_view call, const Tensor& tensor, bool is_right_kind) {
  Storage::checked(tensor.handle());
  if (!is_right_kind) fail("{}: the tensor is {}", call, to_string(tensor));
}

/// Waits for the device's work that conflicts with a look, if that can be told from the rest of the rail's.
bool try_to_wait_alone(FusionServer& server, const streams::Batch& batch) {
  const std::optional<devices::Stretch> stretch = runtime::stretch_before_look(batch);
  if (const auto end = stretch ? server.progress().end_of(*stretch) : nullptr) end->wait();
  return stretch.has_value();
}

/// A download of one contiguous view. It holds no handle, since the batch that it runs in holds the storage.
class Download {
 public:
  explicit Download(const Tensor& tensor)
      : storage_(&Storage::checked(tensor.handle())),
        dtype_(tensor.dtype()),
        offset_(tensor.layout().offset * size_of(dtype_)) {}

  streams::Use use() const { return {storage_, false}; }

  /// On the server. `room` gives the memory, once the value is known to be sound.
  void run(FusionServer& server, const streams::Batch& batch, const auto& room) const {
    runtime::report_fault(*storage_);
    const std::span<std::byte> bytes = room();
    const void* block = storage_->contents.data();
    if (bytes.empty() || block == nullptr) return;
    try {
      if (try_to_wait_alone(server, batch)) return copy(server, bytes);
      runtime::download(server.backend(), server.rail_of(*batch.stream), bytes, block, offset_);
    } catch (const DeviceError& error) {
      fail<ExecutionError>("read: {}", error.what());
    }
    normalise(bytes);
  }

  /// From memory that holds the value already.
  void copy(FusionServer& server, std::span<std::byte> bytes) const {
    if (bytes.empty()) return;
    server.backend().copy_out(bytes, static_cast<const std::byte*>(storage_->contents.data()) + offset_);
    normalise(bytes);
  }

 private:
  void normalise(std::span<std::byte> bytes) const {
    if (dtype_ != DType::boolean) return;
    for (std::byte& truth : bytes) truth = std::min(truth, std::byte{1});
  }

  Storage* storage_;
  DType dtype_;
  std::int64_t offset_;
};

std::span<std::byte> make_room(HostData& data) {
  const std::size_t bytes = Layout{data.shape}.element_count() * size_of(data.dtype);
  data.bytes.reserve(bytes);
  devices::cpu::prefer_huge_pages({data.bytes.data(), bytes});
  data.bytes.resize(bytes);
  return data.bytes;
}

Tensor in_row_major_order(const GlobalFusionClient& client, const Tensor& tensor, Stream stream) {
  return tensor.layout().is_contiguous() ? tensor : client.register_op(stream, {OpCode::cast, {tensor}});
}

void read(const GlobalFusionClient& client, FusionServer& server, const Tensor& tensor, Stream stream,
          const auto& room) {
  const Tensor source = in_row_major_order(client, tensor, stream);
  const Download download(source);
  const auto on_server = [&](const streams::Batch& batch) { download.run(server, batch, room); };
  const auto beside_server = [&] { download.copy(server, room()); };
  server.look(stream, download.use(), std::cref(on_server), std::cref(beside_server));
}

NativeTensor resolve(FusionServer& server, const Tensor& tensor, Stream stream) {
  Storage& storage = *Storage::of(tensor.handle());
  NativeTensor native = {nullptr, tensor.dtype(), tensor.layout()};
  const auto expose = [&] {
    storage.contents.is_exposed = true;
    storage.contents.derived = nullptr;
    native.buffer = storage.contents.data();
    server.storages().aliases().add(storage, native.buffer);
  };
  const auto compute = [&](const streams::Batch& batch) {
    runtime::report_fault(storage);
    try {
      if (try_to_wait_alone(server, batch)) return expose();
      devices::Backend& backend = server.backend();
      const devices::Rail rail = server.rail_of(*batch.stream);
      server.executor().with_room([&] { runtime::memory_of(storage, backend.allocator(), rail); });
      expose();
      backend.rails().order(
          rail, [&] { return std::array{devices::BlockUse{native.buffer, true}}; },
          [&] { backend.wait(rail); });
    } catch (const devices::OutOfMemory& error) {
      fail<OutOfMemoryError>("resolve: {}", error.what());
    } catch (const DeviceError& error) {
      fail<ExecutionError>("resolve: {}", error.what());
    }
  };
  // The caller may write to the memory, so readers on every stream have to finish first.
  server.look(stream, {&storage, true}, compute, expose);
  return native;
}

}  // namespace

HostData GlobalFusionClient::read_tensor(const Tensor& tensor, Stream stream) const {
  HostData data = {tensor.dtype(), tensor.shape()};
  read(*this, *server_, tensor, stream, [&] { return make_room(data); });
  return data;
}

void GlobalFusionClient::read_tensor_into(const Tensor& tensor, std::span<std::byte> bytes,
                                          Stream stream) const {
  const std::int64_t needed = tensor.element_count() * size_of(tensor.dtype());
  if (tensor.defined() && std::ssize(bytes) != needed) {
    fail("read_into: {} takes {} bytes, but the buffer has {}", to_string(tensor), needed, bytes.size());
  }
  read(*this, *server_, tensor, stream, [&] { return bytes; });
}

bool GlobalFusionClient::is_ready(const Tensor& tensor) const {
  server_->dispatcher().require_running();
  Storage& storage = Storage::checked(tensor.handle());
  if (tensor.device() != device()) {
    fail("is_ready: a tensor on {} cannot be used on {}", to_string(tensor.device()), to_string(device()));
  }
  const auto is_being_written = [&](const Storage& each) {
    const auto end = server_->progress().end_of(each.last_write);
    return end && !end->has_passed();
  };
  try {
    return !server_->queues().start_writes(storage) && !streams::any_storage_over(storage, is_being_written);
  } catch (const DeviceError&) {
    return true;  // A read reports it.
  }
}

std::future<HostData> GlobalFusionClient::start_read(const Tensor& tensor, Stream stream) const {
  server_->dispatcher().require_may_wait();
  const Tensor source = in_row_major_order(*this, tensor, stream);
  const Download download(source);
  const auto promise = std::make_shared<std::promise<HostData>>();
  std::future<HostData> future = promise->get_future();
  const auto deliver = [server = server_, download, promise,
                        blank = HostData{source.dtype(), source.shape()}](const streams::Batch& batch) {
    try {
      HostData data = blank;
      download.run(*server, batch, [&] { return make_room(data); });
      promise->set_value(std::move(data));
    } catch (...) {
      promise->set_exception(std::current_exception());
    }
  };
  const auto deliver_now = [&] {
    HostData data = {source.dtype(), source.shape()};
    download.copy(*server_, make_room(data));
    promise->set_value(std::move(data));
  };
  const streams::Ticket ticket = server_->submit_look(
      stream, download.use(), [&] { return streams::DeviceQueues::Completion(deliver); },
      streams::Purpose::future, deliver_now);
  if (ticket != 0) server_->dispatcher().start(ticket, Interruption::allowed);
  return future;
}

std::future<HostData> GlobalFusionClient::read_tensor_float(const Tensor& tensor, Stream stream) const {
  require_kind("read_tensor_float", tensor, is_float(tensor.dtype()));
  return start_read(tensor, stream);
}

std::future<HostData> GlobalFusionClient::read_tensor_int(const Tensor& tensor, Stream stream) const {
  require_kind("read_tensor_int", tensor, is_integer(tensor.dtype()));
  return start_read(tensor, stream);
}

std::future<HostData> GlobalFusionClient::read_tensor_bool(const Tensor& tensor, Stream stream) const {
  require_kind("read_tensor_bool", tensor, tensor.dtype() == DType::boolean);
  return start_read(tensor, stream);
}

NativeTensor GlobalFusionClient::resolve_tensor_float(const Tensor& tensor, Stream stream) const {
  require_kind("resolve_tensor_float", tensor, is_float(tensor.dtype()));
  return resolve(*server_, tensor, stream);
}

NativeTensor GlobalFusionClient::resolve_tensor_int(const Tensor& tensor, Stream stream) const {
  require_kind("resolve_tensor_int", tensor, is_integer(tensor.dtype()));
  return resolve(*server_, tensor, stream);
}

NativeTensor GlobalFusionClient::resolve_tensor_bool(const Tensor& tensor, Stream stream) const {
  require_kind("resolve_tensor_bool", tensor, tensor.dtype() == DType::boolean);
  return resolve(*server_, tensor, stream);
}

}  // namespace frit
