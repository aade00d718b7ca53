// The driver's calls for launches and graphs.

#include <algorithm>
#include <list>
#include <ranges>
#include <set>

#include "tests/cuda/simulator/device.h"
#include "tests/cuda/simulator/survey.h"

using namespace frit::simulator;

// Names are those of the driver's header.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

using Launches = std::vector<std::function<void()>>;

struct CUgraphNode_st {
  Launches launches;  ///< Those of a child graph, or just one.
  std::vector<CUgraphNode> dependencies;
};

struct CUgraph_st {
  std::vector<std::shared_ptr<CUgraphNode_st>> nodes;
};

struct CUgraphExec_st {
  std::vector<std::weak_ptr<CUgraphNode_st>> origins;
  std::vector<Launches> launches;
  CUevent_st last_launch;  ///< The next waits for it, on any stream.
};

namespace {

std::function<void()> prepare_launch(const CUDA_KERNEL_NODE_PARAMS& launch) {
  require(launch.func != nullptr, "there is no function", CUDA_ERROR_INVALID_HANDLE);
  require(launch.gridDimX >= 1 && launch.gridDimX <= max_grid_width && launch.gridDimY >= 1 &&
              launch.gridDimY <= max_grid_height,
          "the grid is beyond the device's limits");
  require(launch.sharedMemBytes <= launch.func->max_shared_bytes,
          "the kernel may not have so much shared memory");
  require(launch.gridDimZ == 1 && launch.blockDimY == 1 && launch.blockDimZ == 1 && launch.extra == nullptr,
          "the simulator does not model this kind of launch", CUDA_ERROR_NOT_SUPPORTED);
  return launch.func->prepare(launch);
}

Launches& launches_of(CUgraphExec instance, CUgraphNode node) {
  const auto origin =
      std::ranges::find(instance->origins, node, [](const auto& weak) { return weak.lock().get(); });
  require(origin != instance->origins.end(), "the node is not in the instance's graph, or that is destroyed");
  return instance->launches[origin - instance->origins.begin()];
}

/// Of a graph that was captured.
const Launches& launches_of(CUgraph child) { return child->nodes.at(0)->launches; }

}  // namespace

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return serve([&] {
    enqueue(stream, prepare_launch({function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                                    parameters, extra}));
    ++device().counters.direct_launches;
    note_in_survey("launch");
    device().has_launched = true;
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  return serve([&] { *graph = new CUgraph_st; });
}

// In global mode, a capture restricts the calls of other threads.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return serve([&] {
    require(!stream->captured, "the stream is being captured already");
    stream->captured.emplace();
    if (mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
      device().capture = CUDA_SUCCESS;
      device().captured = stream;
    }
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return serve([&] {
    Launches launches = std::exchange(stream->captured, std::nullopt).value();
    if (device().captured == stream) {
      device().captured = nullptr;
      const CUresult outcome = std::exchange(device().capture, std::nullopt).value();
      require(outcome == CUDA_SUCCESS, "the capture was ruined", outcome);
    }
    *graph = new CUgraph_st{{std::make_shared<CUgraphNode_st>(CUgraphNode_st{std::move(launches)})}};
  });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                                  std::size_t dependency_count, CUgraph child) {
  return serve([&] {
    graph->nodes.push_back(std::make_shared<CUgraphNode_st>(
        CUgraphNode_st{launches_of(child), {dependencies, dependencies + dependency_count}}));
    *node = graph->nodes.back().get();
  });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec instance, CUgraphNode node, CUgraph child) {
  return serve([&] {
    Launches& launches = launches_of(instance, node);
    require(launches.size() == launches_of(child).size(), "the child graph has other nodes");
    launches = launches_of(child);
    ++device().counters.patched_nodes;
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return serve([&] { delete graph; });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              std::size_t dependency_count, const CUDA_KERNEL_NODE_PARAMS* launch) {
  return serve([&] {
    graph->nodes.push_back(std::make_shared<CUgraphNode_st>(
        CUgraphNode_st{{prepare_launch(*launch)}, {dependencies, dependencies + dependency_count}}));
    *node = graph->nodes.back().get();
  });
}

// Of the nodes that are ready, the newest runs first, so that a missing edge changes the order.
CUresult cuGraphInstantiateWithFlags(CUgraphExec* instance, CUgraph graph, unsigned long long /*flags*/) {
  return serve([&] {
    CUgraphExec_st ordered;
    std::list<std::shared_ptr<CUgraphNode_st>> waiting(graph->nodes.rbegin(), graph->nodes.rend());
    std::set<CUgraphNode> placed;
    while (!waiting.empty()) {
      const auto ready = std::ranges::find_if(waiting, [&](const auto& node) {
        return std::ranges::all_of(node->dependencies,
                                   [&](CUgraphNode other) { return placed.contains(other); });
      });
      require(ready != waiting.end(), "a node depends on one outside its graph");
      placed.insert(ready->get());
      ordered.origins.emplace_back(*ready);
      ordered.launches.push_back((*ready)->launches);
      waiting.erase(ready);
    }
    *instance = new CUgraphExec_st(std::move(ordered));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec instance) {
  return serve([&] { delete instance; });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec instance, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  return serve([&] {
    launches_of(instance, node) = {prepare_launch(*launch)};
    ++device().counters.patched_nodes;
  });
}

CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  return serve([&] {
    wait_on_stream(stream, instance->last_launch);
    for (const std::function<void()>& launch : instance->launches | std::views::join) enqueue(stream, launch);
    instance->last_launch = event_after(stream);
    ++device().counters.graph_launches;
    note_in_survey("launch");
    device().has_launched = true;
  });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
