// A graph is a closed command list. New addresses, sizes and scalars are only written to its staging memory;
// it is recorded again if they change a launch's grid.
//
// A list that is still running may be neither changed nor submitted, so a graph that is replayed faster than
// it runs makes a few copies of itself, and uses them in turn.

#include "devices/xpu/graph.h"

#include <algorithm>

namespace frit::devices::xpu {
namespace {

constexpr std::size_t max_copies = 4;

class XpuGraph final : public Graph {
 public:
  explicit XpuGraph(Queue& queue) : queue_(queue), lists_{queue.create_list()} {}

  void add(const Launch& launch) override { calls_.append(launch); }
  void end() override { stage(); }
  void instantiate() override {}

  void update(std::span<const Launch> launches) override {
    is_staged_ = false;
    calls_.assign(launches);
    stage();
  }

  void replay() override {
    if (!is_staged_) stage();
    queue_.submit(lists_.back());
    is_staged_ = false;
  }

  std::vector<void*> native_graphs() const override { return {lists_.back()->get()}; }

 private:
  /// Makes the last list one that is ready to be submitted.
  void stage() {
    if (queue_.is_running(lists_.back())) take_another_list();
    lists_.back()->record_calls(calls_);
    is_staged_ = true;
  }

  void take_another_list() {
    const bool is_oldest_running = queue_.is_running(lists_.front());
    if (is_oldest_running && lists_.size() < max_copies) {
      lists_.push_back(queue_.create_list());
      return;
    }
    if (is_oldest_running) lists_.front()->wait();
    std::ranges::rotate(lists_, lists_.begin() + 1);
  }

  Queue& queue_;
  Calls calls_;
  std::vector<Queue::List> lists_;  ///< In the order of their last use.
  bool is_staged_ = false;
};

}  // namespace

std::unique_ptr<Graph> begin_graph(Queue& queue) { return std::make_unique<XpuGraph>(queue); }

}  // namespace frit::devices::xpu
