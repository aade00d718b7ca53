// Graphs are built from kernel nodes, not captured from the stream: nothing that another thread does can
// invalidate them, and each node is known, so an update patches only those whose call changed. cuBLASLt's
// kernels cannot be built that way, so its calls are made directly, between stretches of nodes.

#include "devices/cuda/graph.h"

#include <variant>

namespace frit::devices::cuda {
namespace {

/// Consecutive generated kernels. One alone launches faster without a graph.
class Stretch {
 public:
  void append(const Launcher& launcher, const Launch& launch) {
    launcher.prepare(launch, calls_.emplace_back());
  }
  std::size_t size() const { return calls_.size(); }
  bool is_graph() const { return size() > 1; }

  CUgraph graph() const { return graph_.get(); }

  void build(const Queue& queue) {
    if (!is_graph()) return;
    CUgraph graph = nullptr;
    driver().create_graph(&graph, 0);
    graph_ = queue.own(graph, driver().destroy_graph);
    nodes_.resize(size());
    for (std::size_t i = 0; i < size(); ++i) {
      const CUDA_KERNEL_NODE_PARAMS node = describe(calls_[i]);
      driver().add_kernel_node(&nodes_[i], graph, i > 0 ? &nodes_[i - 1] : nullptr, i > 0 ? 1 : 0, &node);
    }
  }

  void instantiate(const Queue& queue) {
    if (!is_graph()) return;
    CUgraphExec instance = nullptr;
    driver().instantiate_graph(&instance, graph(), 0);
    instance_ = queue.own(instance, driver().destroy_instance);
  }

  void update(const Launcher& launcher, std::size_t index, const Launch& launch) {
    launcher.prepare(launch, next_);
    if (next_ == calls_[index]) return;
    if (is_graph()) {
      const CUDA_KERNEL_NODE_PARAMS node = describe(next_);
      driver().patch_kernel_node(instance_.get(), nodes_[index], &node);
    }
    std::swap(next_, calls_[index]);
  }

  void replay(Launcher& launcher, Rail rail) {
    if (is_graph()) {
      driver().launch_graph(instance_.get(), launcher.queue().stream(rail));
    } else {
      launcher.run(rail, calls_.front());
    }
  }

 private:
  CUDA_KERNEL_NODE_PARAMS describe(KernelCall& call) {
    return {.func = call.function,
            .gridDimX = call.grid_width,
            .gridDimY = call.grid_height,
            .gridDimZ = 1,
            .blockDimX = call.threads,
            .blockDimY = 1,
            .blockDimZ = 1,
            .sharedMemBytes = call.shared_bytes,
            .kernelParams = call.point_to_parameters(pointer_)};
  }

  std::vector<KernelCall> calls_;  ///< What the instance holds now.
  Owned<CUgraph> graph_;           ///< Kept, because its nodes name the instance's.
  std::vector<CUgraphNode> nodes_;
  Owned<CUgraphExec> instance_;
  KernelCall next_;
  void* pointer_ = nullptr;
};

class CudaGraph final : public Graph {
 public:
  CudaGraph(Launcher& launcher, Rail rail) : launcher_(launcher), rail_(rail) {}

  void add(const Launch& launch) override {
    const ContextScope scope = launcher_.queue().enter();
    if (const std::optional<MatmulCalls> calls = launcher_.as_matmul(launch)) {
      segments_.emplace_back(*calls);
      return;
    }
    if (segments_.empty() || !std::holds_alternative<Stretch>(segments_.back()))
      segments_.emplace_back(Stretch());
    std::get<Stretch>(segments_.back()).append(launcher_, launch);
  }

  void end() override { for_each_stretch(&Stretch::build); }
  void instantiate() override { for_each_stretch(&Stretch::instantiate); }

  void update(std::span<const Launch> launches) override {
    const ContextScope scope = launcher_.queue().enter();
    if (patch(launches)) return;
    segments_.clear();
    for (const Launch& launch : launches) add(launch);
    end();
    instantiate();
  }

  void replay() override {
    const ContextScope scope = launcher_.queue().enter();
    for (Segment& segment : segments_) {
      if (auto* stretch = std::get_if<Stretch>(&segment)) {
        stretch->replay(launcher_, rail_);
      } else {
        launcher_.run(rail_, std::get<MatmulCalls>(segment));
      }
    }
  }

  std::vector<void*> native_graphs() const override {
    std::vector<void*> graphs;
    for (const Segment& segment : segments_) {
      const auto* stretch = std::get_if<Stretch>(&segment);
      if (stretch != nullptr && stretch->is_graph()) graphs.push_back(stretch->graph());
    }
    return graphs;
  }

 private:
  using Segment = std::variant<Stretch, MatmulCalls>;

  void for_each_stretch(void (Stretch::*step)(const Queue&)) {
    const ContextScope scope = launcher_.queue().enter();
    for (Segment& segment : segments_) {
      if (auto* stretch = std::get_if<Stretch>(&segment)) (stretch->*step)(launcher_.queue());
    }
  }

  /// False if new sizes moved a launch to or from the library, which changes the segments.
  bool patch(std::span<const Launch> launches) {
    auto launch = launches.begin();
    for (Segment& segment : segments_) {
      if (auto* stretch = std::get_if<Stretch>(&segment)) {
        for (std::size_t index = 0; index < stretch->size(); ++index, ++launch) {
          if (launcher_.as_matmul(*launch)) return false;
          stretch->update(launcher_, index, *launch);
        }
      } else if (const std::optional<MatmulCalls> calls = launcher_.as_matmul(*launch++)) {
        segment = *calls;
      } else {
        return false;
      }
    }
    return true;
  }

  Launcher& launcher_;
  Rail rail_;
  std::vector<Segment> segments_;
};

}  // namespace

std::unique_ptr<Graph> begin_graph(Launcher& launcher, Rail rail) {
  return std::make_unique<CudaGraph>(launcher, rail);
}

}  // namespace frit::devices::cuda
