// `torch.accelerator.Graph`, in the versions of torch that have it.

#include "graphs.h"

#include <atomic>

#include "registration.h"

std::int64_t torch_frit::new_pool_number() {
  static std::atomic<std::int64_t> count = 0;
  return ++count;
}

#if __has_include(<ATen/core/GraphImplInterface.h>)

#include <fstream>
#include <map>
#include <mutex>

#include <ATen/core/GraphImplInterface.h>
#include <frit/graphs.h>

#include "call.h"
#include "devices.h"

namespace torch_frit {
namespace {

/// The same one for as long as a graph holds it.
std::shared_ptr<frit::GraphPoolHandle> pool_of(c10::MempoolId_t id,
                                               const frit::AcceleratorGraphBackend& backend) {
  static std::mutex mutex;
  static std::map<std::pair<c10::MempoolId_t, frit::Device>, std::weak_ptr<frit::GraphPoolHandle>> pools;
  const std::scoped_lock lock(mutex);
  std::erase_if(pools, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<frit::GraphPoolHandle>& known = pools[{id, backend.device()}];
  std::shared_ptr<frit::GraphPoolHandle> pool = known.lock();
  if (!pool) known = pool = std::make_shared<frit::GraphPoolHandle>(backend.graph_pool_handle());
  return pool;
}

class Graph final : public at::GraphImplInterface {
 public:
  explicit Graph(const at::GraphImplArgs& arguments) : keeps_graph_(arguments.keep_graph) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  ~Graph() override {
    try {
      reset();
    } catch (const std::exception& error) {
      TORCH_WARN("could not end the capture of a graph that was dropped: ", error.what());
    }
  }

  // Other streams are never affected, so the modes are all the same.
  void capture_begin(c10::MempoolId_t pool, at::GraphCaptureMode /*mode*/) override {
    TORCH_CHECK(!graph_, "the graph has been captured already: reset it first");
    device_ = {device_type, index_of()};
    backend_ = frit::get_accelerator_graph_backend(client_of(device_).device());
    pool_id_ = pool != c10::MempoolId_t() ? pool : c10::MempoolId_t(0, new_pool_number());
    pool_ = pool_of(pool_id_, *backend_);
    stream_ = &current_stream();
    const frit::CapturedGraph graph = backend_->create_graph(keeps_graph_);
    // NOLINTNEXTLINE(modernize-make-unique): a capture cannot be moved.
    capture_.reset(new frit::GraphCapture(backend_->capture(graph, *pool_, stream_->stream)));
    graph_ = graph;
  }

  void capture_end() override {
    TORCH_CHECK(capture_, "capture_end needs a capture_begin before it");
    const std::unique_ptr<frit::GraphCapture> capture = std::move(capture_);
    with_torch_errors([&] { capture->end(); });
  }

  /// The end of a capture has done it.
  void instantiate() override { captured(); }

  void replay() override {
    call_frit([&] { captured().replay(); });
    finish_if_blocking(device_);
  }

  void reset() override {
    if (capture_) backend_->recover_failed_capture(*pool_, stream_->stream);
    capture_ = nullptr;
    graph_.reset();
    pool_ = nullptr;
  }

  c10::MempoolId_t pool() const override {
    captured();
    return pool_id_;
  }

  void enable_debug_mode() override {}

  void debug_dump(const std::string& path) override {
    const std::string text = frit::to_dot(captured().explain());
    TORCH_CHECK(std::ofstream(path) << text << std::flush, "cannot write ", path);
  }

 private:
  const frit::CapturedGraph& captured() const {
    TORCH_CHECK(graph_ && !capture_, "the graph has not been captured");
    return *graph_;
  }

  bool keeps_graph_;
  c10::Device device_ = device_type;
  std::unique_ptr<frit::AcceleratorGraphBackend> backend_;
  c10::MempoolId_t pool_id_;
  std::shared_ptr<frit::GraphPoolHandle> pool_;
  const StreamRecord* stream_ = nullptr;
  std::optional<frit::CapturedGraph> graph_;
  std::unique_ptr<frit::GraphCapture> capture_;
};

}  // namespace

void register_graphs() {
  at::GraphImplRegistry()->Register(c10::DeviceTypeName(device_type, false), [](at::GraphImplArgs arguments) {
    return std::make_unique<Graph>(arguments);
  });
}

}  // namespace torch_frit

#else

void torch_frit::register_graphs() {}

#endif
