#pragma once

#include <memory>

#include "devices/graph.h"
#include "devices/xpu/queue.h"

namespace frit::devices::xpu {

/// The graph refers to the queue, though not from its destructor.
std::unique_ptr<Graph> begin_graph(Queue& queue);

}  // namespace frit::devices::xpu
