#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "devices/driver_api/launcher.h"

// A graph is built from nodes, not captured from a rail: nothing that another thread queues can disturb it,
// and each node is known, so an update patches only those whose call changed. Only a capture shows a
// library's kernels, so each of its calls is captured alone, and becomes a child graph.

namespace frit::devices::driver_api {

/// It refers to the launcher.
template <class Driver>
class NodeGraph final : public Graph {
 public:
  NodeGraph(Launcher<Driver>& launcher, Rail rail) : launcher_(launcher), rail_(rail) {}

  void add(const Launch& launch) override {
    const auto scope = queue_.enter();
    if (!graph_) {
      typename Driver::Graph graph = nullptr;
      driver<Driver>().create_graph(&graph, 0);
      graph_ = queue_.own(graph, driver<Driver>().destroy_graph);
    }
    const auto* before = nodes_.empty() ? nullptr : &nodes_.back().handle;
    const std::size_t count = nodes_.empty() ? 0 : 1;
    Node node = {.matmul = Module<Driver>::of(launch).as_matmul(launch.arguments)};
    if (const OwnedGraph<Driver> child = capture(node.matmul)) {
      driver<Driver>().add_child_node(&node.handle, graph_.get(), before, count, child.get());
    } else {
      launcher_.prepare(launch, node.kernel.emplace());
      const auto kernel = describe(*node.kernel);
      driver<Driver>().add_kernel_node(&node.handle, graph_.get(), before, count, &kernel);
    }
    nodes_.push_back(std::move(node));
  }

  void end() override {}

  void instantiate() override {
    const auto scope = queue_.enter();
    typename Driver::Instance instance = nullptr;
    driver<Driver>().instantiate_graph(&instance, graph_.get(), 0);
    instance_ = queue_.own(instance, driver<Driver>().destroy_instance);
  }

  void update(std::span<const Launch> launches) override {
    const auto scope = queue_.enter();
    if (std::ranges::equal(nodes_, launches,
                           [&](Node& node, const Launch& launch) { return patch(node, launch); }))
      return;
    nodes_.clear();
    graph_ = nullptr;
    for (const Launch& launch : launches) add(launch);
    instantiate();
  }

  void replay() override {
    const auto scope = queue_.enter();
    driver<Driver>().launch_graph(instance_.get(), queue_.stream(rail_));
  }

  std::vector<void*> native_graphs() const override { return {graph_.get()}; }

 private:
  /// What the instance holds now.
  struct Node {
    typename Driver::Node handle = nullptr;
    std::optional<MatmulCall> matmul;          ///< What the library was asked for.
    std::optional<KernelCall<Driver>> kernel;  ///< Unless the library took it.
  };

  OwnedGraph<Driver> capture(const std::optional<MatmulCall>& matmul) const {
    return matmul ? launcher_.library().capture(rail_, *matmul) : nullptr;
  }

  auto describe(KernelCall<Driver>& call) {
    return Driver::kernel_node(call.function, call.shape, call.point_to_parameters(pointer_));
  }

  /// False if the launch has moved to or from the library, or that now has other nodes for it.
  bool patch(Node& node, const Launch& launch) {
    const std::optional<MatmulCall> matmul = Module<Driver>::of(launch).as_matmul(launch.arguments);
    if (matmul != node.matmul) {
      const OwnedGraph<Driver> child = capture(matmul);
      if ((child != nullptr) == node.kernel.has_value()) return false;
      if (child && driver<Driver>().patch_child_node.attempt(instance_.get(), node.handle, child.get()) !=
                       Driver::success)
        return false;
      node.matmul = matmul;
    }
    if (!node.kernel) return true;
    launcher_.prepare(launch, next_);
    if (next_ == *node.kernel) return true;
    const auto kernel = describe(next_);
    driver<Driver>().patch_kernel_node(instance_.get(), node.handle, &kernel);
    std::swap(next_, *node.kernel);
    return true;
  }

  Launcher<Driver>& launcher_;
  const Queue<Driver>& queue_ = launcher_.queue();
  Rail rail_;
  OwnedGraph<Driver> graph_;  ///< Kept, because its nodes name the instance's.
  std::vector<Node> nodes_;
  Owned<Driver, typename Driver::Instance> instance_;
  KernelCall<Driver> next_;
  void* pointer_ = nullptr;
};

}  // namespace frit::devices::driver_api
