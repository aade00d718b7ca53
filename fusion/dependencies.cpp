#include "fusion/dataflow.h"

namespace frit::fusion {
namespace {

bool hides(const Node& later, const Node& earlier) {
  return !later.is_sequential() && !earlier.is_sequential() && later.dtype == earlier.dtype &&
         later.space.extents == earlier.space.extents && later.result == earlier.result;
}

void mark_dead_nodes(Dataflow& flow) {
  std::vector<bool> is_needed;
  for (const Buffer& buffer : flow.buffers) is_needed.push_back(buffer.outgoing_slot != none);
  std::vector<NodeId> next_write(flow.buffers.size(), none);  // with no read in between

  for (NodeId id = flow.node_count() - 1; id >= 0; --id) {
    Node& node = flow.nodes[id];
    NodeId& next = next_write[node.buffer];
    node.is_dead =
        !is_needed[node.buffer] || (node.in_place && next != none && hides(flow.nodes[next], node));
    if (node.is_dead) continue;
    next = id;
    for (const Input& input : node.inputs) {
      if (!input.reads_memory()) continue;
      is_needed[input.source] = true;
      next_write[input.source] = none;
    }
  }
}

}  // namespace

void find_dependencies(Dataflow& flow) {
  mark_dead_nodes(flow);

  struct History {
    NodeId writer = none;
    std::vector<NodeId> readers;
  };
  std::vector<History> histories(flow.buffers.size());
  const auto follow_writer = [&](BufferId buffer, NodeId id) {
    if (histories[buffer].writer == none) return;
    Node& writer = flow.nodes[histories[buffer].writer];
    writer.followers.push_back(id);
    writer.must_store = true;
  };

  for (NodeId id = 0; id < flow.node_count(); ++id) {
    Node& node = flow.nodes[id];
    if (node.is_dead) continue;
    for (const Input& input : node.inputs) {
      if (!input.reads_memory()) continue;
      if (input.producer == none) follow_writer(input.source, id);
      histories[input.source].readers.push_back(id);
    }
    follow_writer(node.buffer, id);
    for (const NodeId reader : histories[node.buffer].readers) flow.nodes[reader].followers.push_back(id);
    histories[node.buffer] = {id};
    node.must_store = node.in_place || flow.buffers[node.buffer].outgoing_slot != none;
  }
}

}  // namespace frit::fusion
