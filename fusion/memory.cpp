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
    for (std::size_t first = 0; first < kernels_.size(); first += kernels_[first].parts) {
      const std::span<const Draft> parts = kernels_.subspan(first, kernels_[first].parts);
      for (const Draft& part : parts) place_results(part, parts);
      for (const Draft& part : parts) free_inputs(part);
    }
    for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
      const int block = plan_.block_of[buffer];
      if (block != none && !buffers_[buffer].is_short_lived()) plan_.blocks[block].is_scratch = false;
    }
    return std::move(plan_);
  }

 private:
  struct Free {
    int block;
    const Draft* since;
  };

  void place_results(const Draft& kernel, std::span<const Draft> parts) {
    for (const Reference& first : kernel.references) {
      if (!first.is_memory() || plan_.block_of[first.buffer] != none) continue;
      int block = buffers_[first.buffer].is_blank ? none : take_dying_input(kernel, first, parts);
      if (block == none) block = take_free_block(kernel, buffers_[first.buffer]);
      plan_.block_of[first.buffer] = block != none ? block : new_block(buffers_[first.buffer]);
    }
  }

  void free_inputs(const Draft& kernel) {
    for (const Reference& reference : kernel.references) {
      if (!reference.is_memory() || last_use_[reference.buffer] != &kernel) continue;
      free_.push_back({plan_.block_of[reference.buffer], &kernel});
      last_use_[reference.buffer] = nullptr;
    }
  }

  int new_block(const Buffer& buffer) {
    if (buffer.incoming_slot == none) ++new_blocks_;
    plan_.blocks.push_back({buffer.bytes, buffer.incoming_slot});
    return static_cast<int>(plan_.blocks.size()) - 1;
  }

  /// Only an input's memory may be left partly unused. The arena has a better use for the rest of any other
  /// block, and a result that outlives the plan must not hold on to more than it needs.
  bool must_fill(const Buffer& buffer, int block) const {
    return buffer.outgoing_slot != none || plan_.blocks[block].incoming_slot == none;
  }

  bool fits(const Buffer& buffer, int block) const {
    const Size room = plan_.blocks[block].bytes;
    return must_fill(buffer, block) ? known_equal(buffer.bytes, room) : known_at_most(buffer.bytes, room);
  }

  int take_dying_input(const Draft& kernel, const Reference& store, std::span<const Draft> parts) {
    const auto is_read_where_stored = [&](const Reference& load) {
      return load.kind == Reference::Kind::load && !load.is_irregular &&
             size_of(load.dtype) == size_of(store.dtype) && known_equal(load.at.offset, store.at.offset) &&
             std::ranges::equal(load.at.strides, store.at.strides,
                                [](Size a, Size b) { return known_equal(a, b); });
    };
    for (const Reference& load : kernel.references) {
      if (!load.is_memory() || last_use_[load.buffer] != &kernel) continue;
      const auto is_harmless = [&](const Reference& other) {
        return other.buffer != load.buffer || is_read_where_stored(other);
      };
      // The parts of a launch run at the same time.
      const auto needs_it_too = [&](const Draft& part) {
        return &part != &kernel && std::ranges::count(part.references, load.buffer, &Reference::buffer) > 0;
      };
      const int block = plan_.block_of[load.buffer];
      if (block == none || std::ranges::any_of(parts, needs_it_too) ||
          !std::ranges::all_of(kernel.references, is_harmless) || !fits(buffers_[store.buffer], block)) {
        continue;
      }
      last_use_[load.buffer] = nullptr;
      return block;
    }
    return none;
  }

  /// Scratch that has lain idle is better left to the arena, which fills the gap. The more blocks there are,
  /// the longer it may lie, so that a long window has few to pack.
  bool is_worth_reusing(const Free& free, const Draft& kernel, const Buffer& buffer) const {
    return buffer.outgoing_slot != none || plan_.blocks[free.block].incoming_slot != none ||
           &kernel - free.since <= 4 + (new_blocks_ / 32);
  }

  /// The smallest that fits, and of those the one that was used last.
  int take_free_block(const Draft& kernel, const Buffer& buffer) {
    auto best = free_.rend();
    const auto room = [&](const auto& free) { return plan_.blocks[free->block].bytes.hint(); };
    for (auto free = free_.rbegin(); free != free_.rend(); ++free) {
      const std::int64_t spare = room(free) - buffer.bytes.hint();
      if (spare < 0 || (spare > 0 && must_fill(buffer, free->block))) continue;
      if (is_worth_reusing(*free, kernel, buffer) && (best == free_.rend() || room(free) < room(best)))
        best = free;
    }
    if (best == free_.rend() || !fits(buffer, best->block)) return none;
    const int block = best->block;
    free_.erase(std::next(best).base());
    return block;
  }

  std::span<const Buffer> buffers_;
  std::span<const Draft> kernels_;
  std::vector<const Draft*> last_use_;  ///< For each buffer; null if it outlives the plan or has been freed.
  std::vector<Free> free_;
  int new_blocks_ = 0;  ///< Those that no slot brings.
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(std::span<const Buffer> buffers, std::span<const Draft> kernels) {
  return MemoryPlanner(buffers, kernels).run();
}

}  // namespace frit::fusion
