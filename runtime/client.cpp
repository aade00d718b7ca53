#include <frit/client.h>

#include "ir/layout.h"
#include "runtime/server.h"
#include "runtime/transfers.h"
#include "streams/stream_state.h"
#include "support/error.h"
#include "support/log.h"

namespace frit {

using detail::FusionServer;
using detail::Storage;

namespace {

void finish_all_streams(FusionServer& server, bool reports) {
  server.dispatcher().require_may_wait();
  server.queues().close_all();
  server.dispatcher().settle();
  if (!reports && server.backend().has_host_memory()) return;  // What the CPU has launched is done.
  const auto wait = [&](const streams::Batch&) {
    server.backend().wait_for_all();
    if (reports) server.executor().report_faults(std::nullopt);
  };
  server.finish(wait, streams::Purpose::wait);
}

/// Gives a new storage its memory, for `copy` to fill. No window knows it yet, so this thread may.
void fill(FusionServer& server, const TensorHandle& handle, devices::Rail rail,
          const std::function<void(void*)>& copy) {
  Storage& storage = *Storage::of(handle);
  if (storage.bytes == 0) return;
  storage.written = true;
  const auto attempt = [&] {
    copy(runtime::memory_of(storage, server.backend().allocator(), rail));
    if (!server.backend().has_host_memory())
      runtime::note_use({&storage, true}, server.progress().note_work(rail));
    storage.publish();
  };
  try {
    attempt();
  } catch (const devices::OutOfMemory&) {
    try {
      if (streams::Dispatcher::is_serving()) throw;
      server.finish([&](const streams::Batch&) { server.executor().with_room(attempt); });
    } catch (const devices::OutOfMemory& error) {
      fail<OutOfMemoryError>("upload: {}", error.what());
    }
  }
}

}  // namespace

GlobalFusionClient::GlobalFusionClient(Device device) : server_(&FusionServer::of(device)) {}

GlobalFusionClient GlobalFusionClient::of(const Tensor& tensor) {
  return GlobalFusionClient(Storage::checked(tensor.handle()).pool->server());
}

Device GlobalFusionClient::device() const { return server_->device(); }

Tensor GlobalFusionClient::register_op(Stream stream, const OperationIr& op) const {
  Tensor result;
  streams::DeviceQueues& queues = server_->queues();
  result.handle_ = queues.enqueue(queues.queue_of(stream), op, result.dtype_, result.layout_);
  return result;
}

TensorHandle GlobalFusionClient::create_empty_handle(std::int64_t size_bytes) const {
  server_->dispatcher().require_running();
  if (size_bytes < 0) fail("create_empty_handle: the size {} is negative", size_bytes);
  return server_->storages().create(size_bytes);
}

TensorHandle GlobalFusionClient::create_empty_handle() const {
  TensorHandle handle = create_empty_handle(0);
  Storage::of(handle)->is_unsized = true;
  return handle;
}

TensorHandle GlobalFusionClient::upload(std::span<const std::byte> bytes) const {
  TensorHandle handle = create_empty_handle(std::ssize(bytes));
  const devices::Rail rail = server_->rail_of(*detail::StreamState::of(Stream::current()).identity());
  fill(*server_, handle, rail, [&](void* block) { runtime::upload(server_->backend(), rail, block, bytes); });
  return handle;
}

std::shared_ptr<std::byte> GlobalFusionClient::allocate_pinned(std::int64_t size_bytes) const {
  if (size_bytes < 0) fail("allocate_pinned: the size {} is negative", size_bytes);
  const auto buffer =
      std::make_shared<devices::Buffer>(server_->backend().pinned_allocator().allocate(size_bytes, 0));
  return {buffer, static_cast<std::byte*>(buffer->data())};
}

TensorHandle GlobalFusionClient::start_upload(const std::shared_ptr<const std::byte>& source,
                                              std::int64_t size_bytes) const {
  if (size_bytes < 0) fail("start_upload: the size {} is negative", size_bytes);
  if (source == nullptr && size_bytes != 0) fail("start_upload: the source is null");
  TensorHandle handle = create_empty_handle(size_bytes);
  runtime::Uploads& uploads = server_->uploads();
  fill(*server_, handle, uploads.rail(), [&](void* block) { uploads.start(block, source, size_bytes); });
  return handle;
}

TensorHandle GlobalFusionClient::register_tensor_handle(NativeBuffer buffer) const {
  if (buffer.data == nullptr && buffer.size_bytes != 0) fail("register_tensor_handle: the buffer is null");
  if (buffer.size_bytes < 0) fail("register_tensor_handle: the size {} is negative", buffer.size_bytes);
  TensorHandle handle = create_empty_handle(buffer.size_bytes);
  Storage& storage = *Storage::of(handle);
  storage.pinned = true;
  storage.written = true;
  server_->storages().aliases().add(storage, buffer.data);
  storage.contents.adopted =
      std::shared_ptr<void>(buffer.data, [server = server_, deleter = std::move(buffer.deleter)](void* data) {
        // Its last kernels may still be running.
        try {
          devices::Backend& backend = server->backend();
          const devices::Rails::Positions queued = backend.rails().positions();
          backend.wait_for_all();
          backend.rails().forget(data, queued);
        } catch (const DeviceError& error) {
          log_message(LogLevel::error, "while releasing an adopted buffer: {}", error.what());
        }
        if (deleter) deleter(data);
      });
  storage.publish();
  return handle;
}

void GlobalFusionClient::flush_queue(Stream stream) const {
  streams::DeviceQueues& queues = server_->queues();
  queues.flush(queues.queue_of(stream));
  server_->dispatcher().call_in_promises();
}

void GlobalFusionClient::sync_all() const { finish_all_streams(*server_, true); }
void GlobalFusionClient::wait_for_all_streams() const { finish_all_streams(*server_, false); }

std::optional<CallError> GlobalFusionClient::call_on_server(const std::function<void()>& function,
                                                            std::optional<Stream> synced) const {
  bool has_started = false;
  const auto task = [&](const streams::Batch& batch) {
    has_started = true;
    if (synced) {
      server_->backend().wait(server_->rail_of(*batch.stream));
      server_->executor().report_faults(batch.stream->number);
    }
    function();
  };
  try {
    if (synced) {
      server_->dispatcher().require_may_wait();
      server_->dispatcher().call_in_promises();
      server_->finish(*synced, {}, std::cref(task));
    } else {
      server_->finish(std::cref(task));
    }
  } catch (const CallError& error) {
    return CallError(error.what(), has_started ? std::current_exception() : nullptr);
  } catch (...) {
    return CallError(message_of(std::current_exception()), std::current_exception());
  }
  return std::nullopt;
}

void GlobalFusionClient::set_execution_mode(ExecutionMode mode) const {
  server_->dispatcher().require_running();
  server_->queues().set_mode(mode);
}
ExecutionMode GlobalFusionClient::execution_mode() const { return server_->queues().mode(); }

void GlobalFusionClient::clear_caches() const {
  server_->finish([&](const streams::Batch&) { server_->plans().clear(); });
}

void shutdown() {
  if (streams::Dispatcher::is_serving()) fail<CallError>("code that runs on the server cannot shut it down");
  streams::Dispatcher::require_unforked();
  for (FusionServer* server : FusionServer::started()) server->stop();
}

}  // namespace frit
