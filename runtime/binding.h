#pragma once

#include <span>
#include <vector>

#include "devices/kernel_cache.h"
#include "fusion/plan.h"
#include "runtime/graphs/scratch_pool.h"
#include "runtime/packed_weights.h"
#include "streams/batch.h"

namespace frit::runtime {

/// Gives a plan its memory and its arguments, for one run at a time. It keeps its arrays to spare the heap.
class Binding {
 public:
  struct Subject {
    const fusion::Plan& plan;
    std::span<const std::int64_t> registers;
    const devices::KernelCache::Executables& executables;
    const ir::Window& window;
    const streams::Batch& batch;
    devices::Rail rail;
  };

  /// The memory that a run has allocated.
  struct Memory {
    std::vector<devices::Buffer> blocks;
    devices::Buffer arena;
    devices::Buffer checks;
    std::vector<PackedWeights::Copy> weights;
    std::vector<ir::Interleaving> interleavings;  ///< For each slot that the plan leaves so.

    /// After the run: hands the blocks to the slots that keep them, and takes those that slots give up.
    void commit(const fusion::Plan& plan, streams::Slots slots);
  };

  Binding(devices::Backend& backend, PackedWeights& weights) : backend_(backend), weights_(weights) {}

  Memory bind(const Subject& subject);
  /// For a taped batch: no storage changes its memory, and there is nothing to commit.
  Memory bind_in_place(const Subject& subject, ScratchPool& scratch);

  std::span<const ir::Word> bases() const { return bases_; }
  std::span<const devices::Launch> launches() const { return launches_; }
  std::span<const devices::BlockUse> accesses() const { return accesses_; }

 private:
  void start(const Subject& subject, void* arena);
  void place(std::size_t block, void* data, bool writes);
  void finish(const Subject& subject, Memory& memory);
  void pass_packed_weights(const Subject& subject, Memory& memory);

  devices::Backend& backend_;
  PackedWeights& weights_;
  std::vector<std::int64_t> view_;
  std::vector<ir::Word> bases_;
  std::vector<ir::Word> arguments_;
  std::vector<devices::Launch> launches_;
  std::vector<devices::BlockUse> accesses_;
};

}  // namespace frit::runtime
