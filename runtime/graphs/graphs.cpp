// The public face of explicit capture.

#include <algorithm>

#include <frit/graphs.h>

#include "runtime/graphs/capture.h"
#include "support/error.h"

namespace frit {
namespace {

using detail::FusionServer;

std::shared_ptr<runtime::Recording> recording_of(detail::GraphState& graph, std::string_view call) {
  const std::scoped_lock lock(graph.mutex);
  if (graph.is_being_captured) fail("{}: the graph's capture has not ended", call);
  if (!graph.recording)
    fail("{}: the graph holds no ops: it was never captured, was reset, or its capture failed", call);
  return graph.recording;
}

}  // namespace

Device GraphPoolHandle::device() const { return identity_->device(); }
std::int64_t GraphPoolHandle::bytes() const { return identity_->memory()->bytes(); }

void CapturedGraph::replay(Stream stream) const { recording_of(*state_, "replay")->replay(stream); }

std::vector<PlanExplanation> CapturedGraph::explain() const {
  return recording_of(*state_, "explain")->explain();
}

void CapturedGraph::reset() const {
  // Freed after the lock, since dropping a tensor may call the user's deleter.
  std::shared_ptr<runtime::Recording> recording;
  const std::scoped_lock lock(state_->mutex);
  if (state_->is_being_captured) fail("reset: the graph's capture has not ended");
  recording.swap(state_->recording);
  state_->scratch = nullptr;
  state_->pool.reset();
}

std::optional<GraphPoolHandle> CapturedGraph::pool() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->pool;
}

std::vector<void*> CapturedGraph::native_graphs() const {
  if (!state_->keeps_graph) fail("native_graphs: the graph was created without keep_graph");
  return recording_of(*state_, "native_graphs")->native_graphs();
}

GraphCapture::GraphCapture(std::unique_ptr<detail::Capture> capture)
    : capture_(std::move(capture)), uncaught_exceptions_(std::uncaught_exceptions()) {}

GraphCapture::~GraphCapture() noexcept(false) {
  if (std::uncaught_exceptions() == uncaught_exceptions_) end();
}

void GraphCapture::end() { capture_->end(); }

bool AcceleratorGraphBackend::is_available() const {
  if (!unavailable_reason(device_.type).empty()) return false;
  const std::vector<Device> devices = available_devices();
  return std::ranges::find(devices, device_) != devices.end();
}

void AcceleratorGraphBackend::set_device(int index) {
  device_ = GlobalFusionClient({device_.type, index}).device();
}

void AcceleratorGraphBackend::synchronize() const {
  streams::DeviceQueues& queues = FusionServer::of(device_).queues();
  queues.require_not_captured(queues.queue_of(Stream::current()));
  GlobalFusionClient(device_).sync_all();
}

std::int64_t AcceleratorGraphBackend::memory_allocated() const {
  return allocator_stats(device_).bytes_in_use;
}

Stream AcceleratorGraphBackend::new_stream() {
  constexpr unsigned stream_count = 32;
  static std::atomic<unsigned> next = 0;
  return Stream::named(fmt::format("side stream {}", next++ % stream_count));
}

CapturedGraph AcceleratorGraphBackend::create_graph(bool keep_graph) const {
  auto state = std::make_shared<detail::GraphState>();
  state->device = device_;
  state->keeps_graph = keep_graph;
  return CapturedGraph(std::move(state));
}

GraphPoolHandle AcceleratorGraphBackend::graph_pool_handle() const {
  return GraphPoolHandle(std::make_shared<detail::PoolIdentity>(device_));
}

std::unique_ptr<AcceleratorGraphPool> AcceleratorGraphBackend::create_pool() const {
  return std::make_unique<AcceleratorGraphPool>(graph_pool_handle());
}

std::unique_ptr<AcceleratorGraphPool> XPUGraphBackend::create_pool() const {
  return std::make_unique<XPUGraphPool>(graph_pool_handle());
}

GraphCapture AcceleratorGraphBackend::capture(const CapturedGraph& graph,
                                              const std::optional<GraphPoolHandle>& pool,
                                              Stream stream) const {
  const auto require_here = [&](std::string_view what, Device device) {
    if (device != device_)
      fail("capture: the {} is for {}, not {}", what, to_string(device), to_string(device_));
  };
  require_here("graph", graph.state_->device);
  if (pool) require_here("pool", pool->device());
  return GraphCapture(
      std::make_unique<detail::Capture>(graph.state_, pool ? *pool : graph_pool_handle(), stream));
}

bool AcceleratorGraphBackend::is_current_stream_capturing() const {
  streams::Queue& queue = FusionServer::of(device_).queues().queue_of(Stream::current());
  const std::scoped_lock lock(queue.mutex);
  return queue.tape != nullptr;
}

void AcceleratorGraphBackend::recover_failed_capture(const GraphPoolHandle& pool, Stream stream) const {
  if (pool.device() != device_) {
    fail("recover_failed_capture: the pool is for {}, not {}", to_string(pool.device()), to_string(device_));
  }
  detail::Capture::recover(pool, stream);
}

std::unique_ptr<AcceleratorGraphBackend> get_accelerator_graph_backend(Device device) {
  switch (device.type) {
    case DeviceType::cpu: return std::make_unique<CPUGraphBackend>(device.index);
    case DeviceType::cuda: return std::make_unique<CUDAGraphBackend>(device.index);
    case DeviceType::xpu: return std::make_unique<XPUGraphBackend>(device.index);
    case DeviceType::rocm: return std::make_unique<ROCmGraphBackend>(device.index);
  }
  fail("get_accelerator_graph_backend: {} is no device type", static_cast<int>(device.type));
}

}  // namespace frit
