// The client's calls that hand a tensor's value, or its memory, to the caller.

#include <frit/client.h>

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

/// A download of one contiguous view. It holds no handle, since the batch that it runs in holds the storage.
class Download {
 public:
  explicit Download(const Tensor& tensor)
      : storage_(&Storage::checked(tensor.handle())), dtype_(tensor.dtype()), layout_(tensor.layout()) {}

  streams::Use use() const { return {storage_, false}; }

  HostData run(FusionServer& server, const streams::Batch& batch) const {
    runtime::report_fault(*storage_);
    HostData data = {dtype_, layout_.sizes,
                     std::vector<std::byte>(layout_.element_count() * size_of(dtype_))};
    const void* block = storage_->contents.data();
    if (data.bytes.empty() || block == nullptr) return data;
    try {
      runtime::download(server.backend(), server.rail_of(*batch.stream), data.bytes, block,
                        layout_.offset * size_of(dtype_));
    } catch (const DeviceError& error) {
      fail<ExecutionError>("read: {}", error.what());
    }
    if (dtype_ == DType::boolean) {
      for (std::byte& truth : data.bytes) truth = std::min(truth, std::byte{1});
    }
    return data;
  }

 private:
  Storage* storage_;
  DType dtype_;
  Layout layout_;
};

Tensor in_row_major_order(const GlobalFusionClient& client, const Tensor& tensor, Stream stream) {
  return tensor.layout().is_contiguous() ? tensor : client.register_op(stream, {OpCode::cast, {tensor}});
}

std::future<HostData> start_read(const GlobalFusionClient& client, FusionServer& server, const Tensor& tensor,
                                 Stream stream) {
  server.dispatcher().require_may_wait();
  const Tensor source = in_row_major_order(client, tensor, stream);
  const Download download(source);
  const auto promise = std::make_shared<std::promise<HostData>>();
  std::future<HostData> future = promise->get_future();
  const auto deliver = [&server, download, promise](const streams::Batch& batch) {
    try {
      promise->set_value(download.run(server, batch));
    } catch (...) {
      promise->set_exception(std::current_exception());
    }
  };
  streams::DeviceQueues& queues = server.queues();
  server.dispatcher().start(
      queues.submit(queues.queue_of(stream), std::array{download.use()}, deliver, streams::Purpose::future),
      Interruption::allowed);
  return future;
}

NativeTensor resolve(FusionServer& server, const Tensor& tensor, Stream stream) {
  // The caller may write to the memory, so readers on every stream have to finish first.
  const streams::Use use = {Storage::of(tensor.handle()), true};
  NativeTensor native = {nullptr, tensor.dtype(), tensor.layout()};
  const auto compute = [&](const streams::Batch& batch) {
    use.storage->contents.is_exposed = true;
    runtime::report_fault(*use.storage);
    try {
      devices::Backend& backend = server.backend();
      const devices::Rail rail = server.rail_of(*batch.stream);
      server.executor().with_room(
          [&] { native.buffer = runtime::memory_of(*use.storage, backend.allocator(), rail); });
      server.storages().aliases().add(*use.storage, native.buffer);
      backend.rails().order(
          rail, [&] { return std::array{devices::BlockUse{native.buffer, true}}; },
          [&] { backend.wait(rail); });
    } catch (const DeviceError& error) {
      fail<ExecutionError>("resolve: {}", error.what());
    }
  };
  server.finish(stream, {&use, 1}, compute, true);
  return native;
}

}  // namespace

HostData GlobalFusionClient::read_tensor(const Tensor& tensor, Stream stream) const {
  const Tensor source = in_row_major_order(*this, tensor, stream);
  const Download download(source);
  HostData data;
  const auto read = [&](const streams::Batch& batch) { data = download.run(*server_, batch); };
  server_->finish(stream, std::array{download.use()}, std::cref(read));
  return data;
}

std::future<HostData> GlobalFusionClient::read_tensor_float(const Tensor& tensor, Stream stream) const {
  require_kind("read_tensor_float", tensor, is_float(tensor.dtype()));
  return start_read(*this, *server_, tensor, stream);
}

std::future<HostData> GlobalFusionClient::read_tensor_int(const Tensor& tensor, Stream stream) const {
  require_kind("read_tensor_int", tensor, is_integer(tensor.dtype()));
  return start_read(*this, *server_, tensor, stream);
}

std::future<HostData> GlobalFusionClient::read_tensor_bool(const Tensor& tensor, Stream stream) const {
  require_kind("read_tensor_bool", tensor, tensor.dtype() == DType::boolean);
  return start_read(*this, *server_, tensor, stream);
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
