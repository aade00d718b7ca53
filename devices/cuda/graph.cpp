// A graph is built from nodes, not captured from a rail: nothing that another thread queues can disturb it,
// and each node is known, so an update patches only those whose call changed. Only a capture shows cuBLASLt's
// kernels, so each of its calls is captured alone, and becomes a child graph.

#include "devices/cuda/graph.h"

#include <algorithm>

namespace frit::devices::cuda {
namespace {

class CudaGraph final : public Graph {
 public:
  CudaGraph(Launcher& launcher, Rail rail) : launcher_(launcher), rail_(rail) {}

  void add(const Launch& launch) override {
    const ContextScope scope = queue_.enter();
    if (!graph_) {
      CUgraph graph = nullptr;
      driver().create_graph(&graph, 0);
      graph_ = queue_.own(graph, driver().destroy_graph);
    }
    const CUgraphNode* before = nodes_.empty() ? nullptr : &nodes_.back().handle;
    const std::size_t count = nodes_.empty() ? 0 : 1;
    Node node = {.matmul = Module::of(launch).as_matmul(launch.arguments)};
    if (const Owned<CUgraph> child = capture(node.matmul)) {
      driver().add_child_node(&node.handle, graph_.get(), before, count, child.get());
    } else {
      launcher_.prepare(launch, node.kernel.emplace());
      const CUDA_KERNEL_NODE_PARAMS kernel = describe(*node.kernel);
      driver().add_kernel_node(&node.handle, graph_.get(), before, count, &kernel);
    }
    nodes_.push_back(std::move(node));
  }

  void end() override {}

  void instantiate() override {
    const ContextScope scope = queue_.enter();
    CUgraphExec instance = nullptr;
    driver().instantiate_graph(&instance, graph_.get(), 0);
    instance_ = queue_.own(instance, driver().destroy_instance);
  }

  void update(std::span<const Launch> launches) override {
    const ContextScope scope = queue_.enter();
    if (std::ranges::equal(nodes_, launches,
                           [&](Node& node, const Launch& launch) { return patch(node, launch); }))
      return;
    nodes_.clear();
    graph_ = nullptr;
    for (const Launch& launch : launches) add(launch);
    instantiate();
  }

  void replay() override {
    const ContextScope scope = queue_.enter();
    driver().launch_graph(instance_.get(), queue_.stream(rail_));
  }

  std::vector<void*> native_graphs() const override { return {graph_.get()}; }

 private:
  /// What the instance holds now.
  struct Node {
    CUgraphNode handle = nullptr;
    std::optional<MatmulCall> matmul;  ///< What the library was asked for.
    std::optional<KernelCall> kernel;  ///< Unless the library took it.
  };

  Owned<CUgraph> capture(const std::optional<MatmulCall>& matmul) const {
    return matmul ? launcher_.blas().capture(rail_, *matmul) : nullptr;
  }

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

  /// False if the launch has moved to or from the library, or that now has other nodes for it.
  bool patch(Node& node, const Launch& launch) {
    const std::optional<MatmulCall> matmul = Module::of(launch).as_matmul(launch.arguments);
    if (matmul != node.matmul) {
      const Owned<CUgraph> child = capture(matmul);
      if ((child != nullptr) == node.kernel.has_value()) return false;
      if (child &&
          driver().patch_child_node.attempt(instance_.get(), node.handle, child.get()) != CUDA_SUCCESS)
        return false;
      node.matmul = matmul;
    }
    if (!node.kernel) return true;
    launcher_.prepare(launch, next_);
    if (next_ == *node.kernel) return true;
    const CUDA_KERNEL_NODE_PARAMS kernel = describe(next_);
    driver().patch_kernel_node(instance_.get(), node.handle, &kernel);
    std::swap(next_, *node.kernel);
    return true;
  }

  Launcher& launcher_;
  const Queue& queue_ = launcher_.queue();
  Rail rail_;
  Owned<CUgraph> graph_;  ///< Kept, because its nodes name the instance's.
  std::vector<Node> nodes_;
  Owned<CUgraphExec> instance_;
  KernelCall next_;
  void* pointer_ = nullptr;
};

}  // namespace

std::unique_ptr<Graph> begin_graph(Launcher& launcher, Rail rail) {
  return std::make_unique<CudaGraph>(launcher, rail);
}

}  // namespace frit::devices::cuda
