#include "fusion/bands.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

namespace frit::fusion {
namespace {

/// How accesses cut a block along their first axes, in bytes. It holds for any number of slices.
struct Cut {
  Size span;      ///< The first axis's stride times its extent.
  Size first;     ///< The least offset at index 0.
  Size overhang;  ///< How far one index reaches past its stride.

  bool is_clean() const { return known_at_most(overhang, first); }
};

std::optional<Cut> cut_of(const Space& space, const Reference& reference) {
  const Size stride = reference.at.strides[0];
  if (reference.is_irregular || !known_at_most(1, stride)) return std::nullopt;
  Space one_index = space;
  one_index.extents[0] = 1;
  const auto [least, greatest] = one_index.bounds(reference.at);
  const Size element = size_of(reference.dtype);
  return Cut{stride * space.extents[0] * element, least * element, (greatest + 1 - stride) * element};
}

std::optional<Cut> join(const std::optional<Cut>& a, const std::optional<Cut>& b) {
  if (!a || !b || !known_equal(a->span, b->span)) return std::nullopt;
  return Cut{a->span, min(a->first, b->first), max(a->overhang, b->overhang)};
}

class BandFinder {
 public:
  BandFinder(std::span<const Draft> kernels, std::span<const Buffer> buffers, const MemoryPlan& memory,
             std::int64_t max_shared_bytes)
      : kernels_(kernels),
        buffers_(buffers),
        memory_(memory),
        max_shared_bytes_(max_shared_bytes),
        lives_(buffers.size()),
        is_ever_written_(memory.blocks.size()),
        bands_(kernels.size()) {
    for (int number = 0; number < std::ssize(kernels); ++number) {
      for (const Reference& reference : kernels[number].references) {
        if (!reference.is_memory()) continue;
        Life& life = lives_[reference.buffer];
        life = {life.first == none ? number : life.first, number};
        if (reference.kind == Reference::Kind::store) is_ever_written_[block_of(reference)] = true;
      }
    }
  }

  std::vector<ir::Band> run() && {
    for (int first = 0, end = 0; first < std::ssize(kernels_); first = end) {
      end = first + 1;
      if (!can_be_sliced(kernels_[first])) continue;
      blocks_ = traffic_of(kernels_[first]);
      slices_ = kernels_[first].space.extents[0];
      while (end < std::ssize(kernels_) && try_add(kernels_[end])) ++end;
      if (end - first > 1) mark(first, end);
    }
    return std::move(bands_);
  }

 private:
  /// The first and the last kernel that touch a buffer.
  struct Life {
    int first = none;
    int last = none;
  };

  /// What some kernels do with a block.
  struct Traffic {
    bool is_written = false;
    std::optional<Cut> cut;
  };
  using Blocks = std::unordered_map<int, Traffic>;

  int block_of(const Reference& reference) const { return memory_.block_of[reference.buffer]; }

  bool can_be_sliced(const Draft& draft) const {
    if (draft.kernel.outer_rank == 0 || draft.kernel.form == ir::Form::chain || draft.parts != 1 ||
        std::ssize(draft.references) > ir::Band::max_accesses) {
      return false;
    }
    if (draft.kernel.form != ir::Form::contraction)
      return draft.kernel.loop.end == ir::no_value && !draft.kernel.loop.has_segments();
    // Slices of one image would move its tiles, and so change its sums.
    if (draft.kernel.uses_winograd && draft.kernel.outer_rank == 3) return false;
    Size shared_bytes = 0;
    for (const Reference& reference : draft.references) {
      const AxisMask varying = draft.space.all() & ~reference.at.broadcast_axes();
      if (reference.is_memory() && (varying & 1) == 0) {
        shared_bytes = shared_bytes + (draft.space.count(varying) * size_of(reference.dtype));
      }
    }
    return known_at_most(shared_bytes, max_shared_bytes_);
  }

  Blocks traffic_of(const Draft& draft) const {
    Blocks blocks;
    for (const Reference& reference : draft.references) {
      if (!reference.is_memory() || !is_ever_written_[block_of(reference)]) continue;
      const std::optional<Cut> cut = cut_of(draft.space, reference);
      const auto [entry, is_new] = blocks.try_emplace(block_of(reference), Traffic{.cut = cut});
      if (!is_new) entry->second.cut = join(entry->second.cut, cut);
      entry->second.is_written |= reference.kind == Reference::Kind::store;
    }
    return blocks;
  }

  /// A kernel joins if it meets the others in some block that is written, and in each such block only within
  /// a slice.
  bool try_add(const Draft& draft) {
    if (!can_be_sliced(draft)) return false;
    Blocks joined = traffic_of(draft);
    bool meets = false;
    for (auto& [block, traffic] : joined) {
      const auto known = blocks_.find(block);
      if (known == blocks_.end()) continue;
      traffic = {traffic.is_written || known->second.is_written, join(traffic.cut, known->second.cut)};
      if (!traffic.is_written) continue;
      if (!traffic.cut || !traffic.cut->is_clean()) return false;
      meets = true;
    }
    const Size extent = draft.space.extents[0];
    const Size slices = min(slices_, extent);
    if (!meets || !known_equal(max(slices_, extent) % slices, 0) || adds_too_much(joined)) return false;
    slices_ = slices;
    for (const auto& [block, traffic] : joined) blocks_[block] = traffic;
    return true;
  }

  /// A band's scratch is all in use at once, where its kernels alone could each reuse the last one's.
  bool adds_too_much(const Blocks& joined) const {
    const auto is_large_scratch = [&](const auto& entry) {
      return memory_.blocks[entry.first].is_scratch &&
             memory_.blocks[entry.first].bytes.hint() > Buffer::small_bytes;
    };
    return std::ssize(blocks_) >= Buffer::max_large_at_once &&
           std::ranges::any_of(joined, [&](const auto& entry) {
             return !blocks_.contains(entry.first) && memory_.blocks[entry.first].is_scratch &&
                    memory_.blocks[entry.first].bytes > Buffer::small_bytes &&
                    std::ranges::count_if(blocks_, is_large_scratch) >= Buffer::max_large_at_once;
           });
  }

  void mark(int first, int end) {
    const auto for_each_access = [&](const auto& visit) {
      for (int number = first; number < end; ++number) {
        const std::vector<Reference>& references = kernels_[number].references;
        for (int access = 0; access < std::ssize(references); ++access) {
          if (references[access].is_memory()) visit(bands_[number], access, references[access]);
        }
      }
    };
    // Only the blocks that hold nothing but the band's own values are left.
    for_each_access([&](ir::Band&, int, const Reference& reference) {
      const Life life = lives_[reference.buffer];
      if (!buffers_[reference.buffer].is_short_lived() || life.first < first || life.last >= end ||
          life.first == life.last) {
        blocks_.erase(block_of(reference));
      }
    });
    for_each_access([&](ir::Band& band, int access, const Reference& reference) {
      if (blocks_.contains(block_of(reference))) band.transient_accesses |= std::uint64_t{1} << access;
    });
    bands_[first].length = end - first;
  }

  std::span<const Draft> kernels_;
  std::span<const Buffer> buffers_;
  const MemoryPlan& memory_;
  std::int64_t max_shared_bytes_;
  std::vector<Life> lives_;            ///< For each buffer.
  std::vector<bool> is_ever_written_;  ///< For each block.
  std::vector<ir::Band> bands_;

  // The band so far.
  Blocks blocks_;
  Size slices_;
};

}  // namespace

std::vector<ir::Band> find_bands(std::span<const Draft> kernels, std::span<const Buffer> buffers,
                                 const MemoryPlan& memory, std::int64_t max_shared_bytes) {
  if (max_shared_bytes == 0 || kernels.size() < 2) return std::vector<ir::Band>(kernels.size());
  return BandFinder(kernels, buffers, memory, max_shared_bytes).run();
}

}  // namespace frit::fusion
