#include "fusion/memory.h"

#include <algorithm>

namespace frit::fusion {
namespace {

class MemoryPlanner {
 public:
  MemoryPlanner(std::span<const Buffer> buffers, std::span<const Draft> kernels)
      : buffers_(buffers), kernels_(kernels), last_use_(buffers.size(), nullptr) {
    plan_.block_of.assign(buffers.size(), none);
    for (const Draft& kernel : kernels) {
      for (const Reference& reference : kernel.references) {
        if (!reference.is_memory()) continue;
        const Buffer& buffer = buffers[reference.buffer];
        if (buffer.outgoing_slot == none) last_use_[reference.buffer] = &kernel;
        if (buffer.incoming_slot != none && plan_.block_of[reference.buffer] == none) {
          plan_.block_of[reference.buffer] = new_block(buffer);
        }
      }
    }
  }

  MemoryPlan run() && {
    for (const Draft& kernel : kernels_) {
      for (const Reference& store : kernel.references) {
        if (store.kind != Reference::Kind::store || plan_.block_of[store.buffer] != none) continue;
        int block = take_dying_input(kernel, store);
        if (block == none) block = take_free_block(buffers_[store.buffer]);
        plan_.block_of[store.buffer] = block != none ? block : new_block(buffers_[store.buffer]);
      }
      for (const Reference& reference : kernel.references) {
        if (!reference.is_memory() || last_use_[reference.buffer] != &kernel) continue;
        free_.push_back(plan_.block_of[reference.buffer]);
        last_use_[reference.buffer] = nullptr;
      }
    }
    return std::move(plan_);
  }

 private:
  int new_block(const Buffer& buffer) {
    plan_.blocks.push_back({buffer.bytes, buffer.incoming_slot});
    return static_cast<int>(plan_.blocks.size()) - 1;
  }

  /// A result that outlives the plan must not hold on to more memory than it needs.
  bool fits(const Buffer& buffer, int block) const {
    const Size room = plan_.blocks[block].bytes;
    return buffer.outgoing_slot != none ? known_equal(buffer.bytes, room) : known_at_most(buffer.bytes, room);
  }

  int take_dying_input(const Draft& kernel, const Reference& store) {
    const auto is_read_where_stored = [&](const Reference& load) {
      return load.kind == Reference::Kind::load && !load.is_moved &&
             size_of(load.dtype) == size_of(store.dtype) && known_equal(load.at.offset, store.at.offset) &&
             std::ranges::equal(load.at.strides, store.at.strides,
                                [](Size a, Size b) { return known_equal(a, b); });
    };
    for (const Reference& load : kernel.references) {
      if (!load.is_memory() || last_use_[load.buffer] != &kernel) continue;
      const auto is_harmless = [&](const Reference& other) {
        return other.buffer != load.buffer || is_read_where_stored(other);
      };
      const int block = plan_.block_of[load.buffer];
      if (!std::ranges::all_of(kernel.references, is_harmless) || !fits(buffers_[store.buffer], block)) {
        continue;
      }
      last_use_[load.buffer] = nullptr;
      return block;
    }
    return none;
  }

  /// The smallest that fits, and of those the one that was used last.
  int take_free_block(const Buffer& buffer) {
    auto best = free_.rend();
    const auto room = [&](const auto& block) { return plan_.blocks[*block].bytes.hint(); };
    for (auto block = free_.rbegin(); block != free_.rend(); ++block) {
      if (room(block) >= buffer.bytes.hint() && (best == free_.rend() || room(block) < room(best))) {
        best = block;
      }
    }
    if (best == free_.rend() || !fits(buffer, *best)) return none;
    const int block = *best;
    free_.erase(std::next(best).base());
    return block;
  }

  std::span<const Buffer> buffers_;
  std::span<const Draft> kernels_;
  std::vector<const Draft*> last_use_;  ///< For each buffer; null if it outlives the plan or has been freed.
  std::vector<int> free_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(std::span<const Buffer> buffers, std::span<const Draft> kernels) {
  return MemoryPlanner(buffers, kernels).run();
}

}  // namespace frit::fusion
