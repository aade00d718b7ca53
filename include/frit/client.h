#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <frit/device.h>
#include <frit/error.h>
#include <frit/event.h>
#include <frit/export.h>
#include <frit/host_data.h>
#include <frit/operation.h>
#include <frit/operation_ir.h>
#include <frit/quantized.h>
#include <frit/stream.h>
#include <frit/tensor.h>

namespace frit {

class CollectiveGroup;

namespace detail {
class FusionServer;
}

enum class ExecutionMode : std::uint8_t {
  fused,      ///< The default.
  op_by_op,   ///< A kernel for each op.
  reference,  ///< The plain interpreter on the host: very slow, and the definition of every op.
};

/// The way in to a device: a cheap, copyable, thread-safe handle. All handles for a device share one server.
///
/// A tensor may be used, read or dropped on any stream; the runtime adds the ordering. Code that runs on the
/// server (a custom op, or a function given to `run` or `sync`) may register ops, but a call there that would
/// wait for the server fails with `CallError`.
class FRIT_API GlobalFusionClient {
 public:
  /// Starts the device's server on first use. Throws `DeviceError` if there is no such device.
  explicit GlobalFusionClient(Device device = default_device());
  static GlobalFusionClient load(Device device) { return GlobalFusionClient(device); }

  /// The client of the device that holds the tensor.
  static GlobalFusionClient of(const Tensor& tensor);

  Device device() const;

  /// Validates and queues an op, and returns its result, which is not computed yet.
  Tensor register_op(Stream stream, const OperationIr& op) const;

  /// Queues the caller's own op, and returns the tensors that it writes. Nothing fuses across it.
  std::vector<Tensor> register_op(Stream stream, CustomOperationIr op, Operation operation) const;

  /// The same for an op that also has a meaning. Frit computes that in its place if it then shares all its
  /// kernels with neighbouring ops, and has no product or sort. So the code may not be called, and must do
  /// nothing but give the writes the same values.
  std::vector<Tensor> register_op(Stream stream, CustomOperationIr op, Operation operation,
                                  const OperationMeaning& meaning) const;

  /// Either of the two, for code that can only be moved.
  template <std::invocable<const OperationContext&> Code, class... Meaning>
    requires(!std::copy_constructible<Code>)
  std::vector<Tensor> register_op(Stream stream, CustomOperationIr op, Code code,
                                  const Meaning&... meaning) const {
    const auto shared = std::make_shared<Code>(std::move(code));
    return register_op(
        stream, std::move(op), [shared](const OperationContext& context) { (*shared)(context); },
        std::cref(meaning)...);
  }

  /// A new storage with no memory behind it. Until they are written, its contents are unspecified.
  TensorHandle create_empty_handle(std::int64_t size_bytes) const;
  /// The same with no size yet. It grows to hold each `Tensor` that is made on it, until an op uses one, such
  /// as the destination of its first write. Until then it belongs to one thread.
  TensorHandle create_empty_handle() const;

  /// A new storage with a snapshot of host memory. Throws `OutOfMemoryError` if the device has no room.
  TensorHandle upload(std::span<const std::byte> bytes) const;

  /// Host memory that the device can copy without the host's help. Throws `DeviceError` if there is no room.
  std::shared_ptr<std::byte> allocate_pinned(std::int64_t size_bytes) const;
  /// `upload` from such memory, which returns at once, and copies while kernels run. The bytes must not
  /// change until the next read or sync on the device has returned.
  TensorHandle start_upload(const std::shared_ptr<const std::byte>& source, std::int64_t size_bytes) const;

  /// Adopts device memory without a copy. Writes to the handle land in that memory, and Frit never reuses it.
  TensorHandle register_tensor_handle(NativeBuffer buffer) const;

  /// Waits for the tensor's value and returns it. The calling thread may do the server's work meanwhile. Like
  /// every read, it waits for the ops that were queued with the tensor's last write, and for none since.
  HostData read_tensor(const Tensor& tensor, Stream stream = Stream::current()) const;
  /// The same into the caller's memory, which must have exactly the bytes of the elements.
  void read_tensor_into(const Tensor& tensor, std::span<std::byte> bytes,
                        Stream stream = Stream::current()) const;

  /// As `Tensor::is_ready`.
  bool is_ready(const Tensor& tensor) const;

  /// Starts what is queued on the stream, its collectives included, and marks its end.
  Event record_event(Stream stream = Stream::current()) const;

  /// Starts a read of the value that the tensor has at this point of the stream. The future gives the data or
  /// throws `ExecutionError`. A tensor of another kind throws `InvalidArgument` at once.
  std::future<HostData> read_tensor_float(const Tensor& tensor, Stream stream = Stream::current()) const;
  std::future<HostData> read_tensor_int(const Tensor& tensor, Stream stream = Stream::current()) const;
  std::future<HostData> read_tensor_bool(const Tensor& tensor, Stream stream = Stream::current()) const;
  std::future<QuantizedHostData> read_tensor_quantized(const QuantizedTensor& tensor,
                                                       Stream stream = Stream::current()) const;

  /// Runs the tensor's queued writers and readers, waits, and returns its memory without a copy. The storage
  /// stays at that address for as long as a handle to it lives.
  NativeTensor resolve_tensor_float(const Tensor& tensor, Stream stream = Stream::current()) const;
  NativeTensor resolve_tensor_int(const Tensor& tensor, Stream stream = Stream::current()) const;
  NativeTensor resolve_tensor_bool(const Tensor& tensor, Stream stream = Stream::current()) const;

  /// Queues a copy of the value that the tensor has at this point of the stream, and returns it at once: a
  /// contiguous tensor of `destination`. If that is this client, the result is the tensor itself. A tensor of
  /// another kind throws `InvalidArgument`.
  Tensor change_client_float(const Tensor& tensor, GlobalFusionClient destination,
                             Stream stream = Stream::current()) const;
  Tensor change_client_int(const Tensor& tensor, GlobalFusionClient destination,
                           Stream stream = Stream::current()) const;
  Tensor change_client_bool(const Tensor& tensor, GlobalFusionClient destination,
                            Stream stream = Stream::current()) const;
  QuantizedTensor change_client_quantized(const QuantizedTensor& tensor, GlobalFusionClient destination,
                                          Stream stream = Stream::current()) const;

  /// The group in which `devices[i]` of this process has rank `i`; this client's device must be one of them.
  /// Every caller gets the same group, until that fails, and none waits for another.
  CollectiveGroup ensure_collective_init(const std::vector<Device>& devices) const;

  /// Starts the device's collectives and waits for them. Throws the first failure among them that no read or
  /// sync has reported.
  void sync_collective() const;

  /// Starts what is queued on the stream, and does not wait for it.
  void flush_queue(Stream stream = Stream::current()) const;

  /// Executes the stream's queue, its moves and collectives included, and waits for the device. Throws the
  /// first failure on the stream that no read or sync has reported.
  void sync(Stream stream = Stream::current()) const {
    sync([] {}, stream);
  }

  /// `sync`, and then `function` on the server. Rethrows what it throws.
  template <std::invocable F>
  std::invoke_result_t<F> sync(F&& function, Stream stream = Stream::current()) const {
    return try_sync(std::forward<F>(function), stream).value();
  }

  /// `sync`, returning the error.
  template <std::invocable F>
  CallResult<std::invoke_result_t<F>> try_sync(F&& function, Stream stream = Stream::current()) const {
    return call(std::forward<F>(function), stream);
  }

  /// `sync` for every stream of the device.
  void sync_all() const;
  /// The same, except that each failure is left for its own stream's `sync`.
  void wait_for_all_streams() const;

  /// Runs `function` on the server, after the work that has been started. Queued ops stay queued.
  template <std::invocable F>
  CallResult<std::invoke_result_t<F>> run(F&& function) const {
    return call(std::forward<F>(function), std::nullopt);
  }

  /// Sets how ops that are registered from now on are run, on every stream of the device.
  void set_execution_mode(ExecutionMode mode) const;
  ExecutionMode execution_mode() const;

  /// Forgets the device's plans, graphs and loaded kernels.
  void clear_caches() const;

  friend bool operator==(const GlobalFusionClient&, const GlobalFusionClient&) = default;

 private:
  explicit GlobalFusionClient(detail::FusionServer& server) : server_(&server) {}

  std::future<HostData> start_read(const Tensor& tensor, Stream stream) const;

  template <class F>
  CallResult<std::invoke_result_t<F>> call(F&& function, std::optional<Stream> synced) const {
    using Return = std::invoke_result_t<F>;
    std::optional<typename CallResult<Return>::Value> value;
    const auto keep_value = [&] {
      if constexpr (std::is_void_v<Return>) {
        std::forward<F>(function)();
        value.emplace();
      } else {
        value.emplace(std::forward<F>(function)());
      }
    };
    if (auto error = call_on_server(std::cref(keep_value), synced)) return std::move(*error);
    return std::move(value).value();
  }

  std::optional<CallError> call_on_server(const std::function<void()>& function,
                                          std::optional<Stream> synced) const;

  detail::FusionServer* server_;
};

/// `change_client` for any kind of tensor, on the current stream.
FRIT_API Tensor to_device(const Tensor& tensor, Device device);
FRIT_API QuantizedTensor to_device(const QuantizedTensor& tensor, Device device);

/// Finishes all queued work and stops every server. Afterwards tensors can only be dropped. A program need
/// not call it.
FRIT_API void shutdown();

}  // namespace frit
