#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <frit/device.h>
#include <frit/explain.h>
#include <frit/export.h>
#include <frit/stream.h>

// Explicit capture: record ops once without running them, and replay them with one call. Any thread may use
// the types here, but for the two scope guards.

namespace frit {

namespace detail {
class Capture;
struct GraphState;
class PoolIdentity;
}  // namespace detail

/// Names scratch memory that graphs share. The memory lasts while a graph that was captured into it does.
class FRIT_API GraphPoolHandle {
 public:
  Device device() const;
  /// The scratch of its largest graph.
  std::int64_t bytes() const;

  friend bool operator==(const GraphPoolHandle&, const GraphPoolHandle&) = default;

 private:
  friend class AcceleratorGraphBackend;
  friend class detail::Capture;
  explicit GraphPoolHandle(std::shared_ptr<detail::PoolIdentity> identity) : identity_(std::move(identity)) {}

  std::shared_ptr<detail::PoolIdentity> identity_;
};

/// Recorded ops, with the tensors that they read and those that outlived the capture. Copies share it.
class FRIT_API CapturedGraph {
 public:
  /// Queues the ops again, on the values that their inputs have at this point of the stream. Each draw takes
  /// its generator's next numbers, so a replay counts as a use of the generators.
  void replay(Stream stream = Stream::current()) const;

  /// The plans of a replay, as `explain_queued` gives them.
  std::vector<PlanExplanation> explain() const;

  /// Lets go of the ops, the tensors and the pool, and may then be captured again. Queued replays still run.
  void reset() const;

  /// The pool of its last capture, even if that failed. Nothing before the first, or after `reset`.
  std::optional<GraphPoolHandle> pool() const;

  /// The driver's objects in the order in which they run: `CUgraph`s, or `ze_command_list_handle_t`s. The CPU
  /// has none. They are valid until `reset`. Needs `keep_graph`.
  std::vector<void*> native_graphs() const;

 private:
  friend class AcceleratorGraphBackend;
  explicit CapturedGraph(std::shared_ptr<detail::GraphState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::GraphState> state_;
};

/// While it lasts, its stream is current, and what is registered on that stream and device is recorded. An
/// exception that leaves the scope abandons the capture.
class FRIT_API GraphCapture {
 public:
  /// Ends the capture, if `end` has not. Under `GraphConfig::strict` it throws if the graph cannot be built.
  ~GraphCapture() noexcept(false);
  GraphCapture(const GraphCapture&) = delete;
  GraphCapture& operator=(const GraphCapture&) = delete;

  void end();

 private:
  friend class AcceleratorGraphBackend;
  explicit GraphCapture(std::unique_ptr<detail::Capture> capture);

  std::unique_ptr<detail::Capture> capture_;
  int uncaught_exceptions_;
};

/// A pool for a caller who retries captures, and tells it how each one went. One thread may use it at a time.
class FRIT_API AcceleratorGraphPool {
 public:
  explicit AcceleratorGraphPool(GraphPoolHandle handle) : handle_(std::move(handle)) {}
  virtual ~AcceleratorGraphPool() = default;

  const GraphPoolHandle& handle() const { return handle_; }
  virtual void on_success() {}
  /// Resets the graph.
  virtual void on_failure(const CapturedGraph& graph) { graph.reset(); }

 private:
  GraphPoolHandle handle_;
};

/// Holds the last failed graph until the next success, so that the pool's memory stays for a retry.
class FRIT_API XPUGraphPool final : public AcceleratorGraphPool {
 public:
  using AcceleratorGraphPool::AcceleratorGraphPool;

  void on_success() override { failed_.reset(); }
  void on_failure(const CapturedGraph& graph) override { failed_ = graph; }
  const std::optional<CapturedGraph>& failed_graph() const { return failed_; }

 private:
  std::optional<CapturedGraph> failed_;
};

/// Explicit capture on one kind of device.
class FRIT_API AcceleratorGraphBackend {
 public:
  virtual ~AcceleratorGraphBackend() = default;

  DeviceType device_type() const { return device_.type; }
  bool is_available() const;

  /// The device that the calls below are about. No other thread may use the back end while it is set.
  void set_device(int index);
  Device device() const { return device_; }

  /// Runs and awaits every stream's work, as `GlobalFusionClient::sync_all` does.
  void synchronize() const;
  std::int64_t memory_allocated() const;

  /// The next of 32 streams that no thread owns.
  static Stream new_stream();
  static Stream current_stream() { return Stream::current(); }
  [[nodiscard]] static StreamGuard stream_context(Stream stream) { return StreamGuard(stream); }

  CapturedGraph create_graph(bool keep_graph = false) const;
  GraphPoolHandle graph_pool_handle() const;
  virtual std::unique_ptr<AcceleratorGraphPool> create_pool() const;

  /// Starts to record into a graph that holds no ops. Without a pool, the graph gets one of its own.
  [[nodiscard]] GraphCapture capture(const CapturedGraph& graph,
                                     const std::optional<GraphPoolHandle>& pool = std::nullopt,
                                     Stream stream = Stream::current()) const;
  bool is_current_stream_capturing() const;

  /// Abandons the stream's capture into that pool, if there still is one, and makes the stream before it
  /// current. Only the thread that began the capture may call it.
  void recover_failed_capture(const GraphPoolHandle& pool, Stream stream) const;

 protected:
  explicit AcceleratorGraphBackend(Device device) : device_(device) {}

 private:
  Device device_;
};

/// Its graphs are lists of launches.
class FRIT_API CPUGraphBackend final : public AcceleratorGraphBackend {
 public:
  explicit CPUGraphBackend(int index = 0) : AcceleratorGraphBackend({DeviceType::cpu, index}) {}
};

/// Its graphs are CUDA graphs.
class FRIT_API CUDAGraphBackend final : public AcceleratorGraphBackend {
 public:
  explicit CUDAGraphBackend(int index = 0) : AcceleratorGraphBackend({DeviceType::cuda, index}) {}
};

/// Its graphs are Level Zero command lists, and its pools are `XPUGraphPool`s.
class FRIT_API XPUGraphBackend final : public AcceleratorGraphBackend {
 public:
  explicit XPUGraphBackend(int index = 0) : AcceleratorGraphBackend({DeviceType::xpu, index}) {}

  std::unique_ptr<AcceleratorGraphPool> create_pool() const override;
};

/// Its graphs are HIP graphs.
class FRIT_API ROCmGraphBackend final : public AcceleratorGraphBackend {
 public:
  explicit ROCmGraphBackend(int index = 0) : AcceleratorGraphBackend({DeviceType::rocm, index}) {}
};

/// Initialises nothing, so it also succeeds for a device that is not there.
FRIT_API std::unique_ptr<AcceleratorGraphBackend> get_accelerator_graph_backend(Device device);

}  // namespace frit
