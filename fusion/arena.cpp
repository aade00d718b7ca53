#include "fusion/arena.h"

#include <algorithm>

namespace frit::fusion {
namespace {

/// As that of any allocation.
constexpr std::int64_t alignment = 256;

/// A run of steps. A step is a band, whose launches may take turns, or a launch outside any.
struct Period {
  int first = none;
  int last = none;

  bool contains(Period other) const { return first <= other.first && other.last <= last; }
};

struct Tenant {
  int block;
  Period life;
};

/// The scratch blocks, the longest-lived first.
std::vector<Tenant> find_tenants(std::span<const Draft> kernels, const MemoryPlan& memory,
                                 std::span<const ir::Band> bands) {
  std::vector<Period> lives(memory.blocks.size());
  for (int number = 0, step = 0, step_end = 0; number < std::ssize(kernels); ++number) {
    if (number == step_end) {
      ++step;
      step_end += std::max(bands[number].length, kernels[number].parts);
    }
    for (const Reference& reference : kernels[number].references) {
      if (!reference.is_memory()) continue;
      const int block = memory.block_of[reference.buffer];
      lives[block] = {lives[block].first == none ? step : lives[block].first, step};
    }
  }
  std::vector<Tenant> tenants;
  for (int block = 0; block < std::ssize(lives); ++block) {
    if (memory.blocks[block].is_scratch) tenants.push_back({block, lives[block]});
  }
  std::ranges::stable_sort(tenants, {},
                           [](const Tenant& tenant) { return tenant.life.first - tenant.life.last; });
  return tenants;
}

/// A period in which the arena is taken up to one height.
struct Ledge {
  Period period;
  Size height;
};

}  // namespace

// The lowest ledge of the skyline takes the longest-lived block that fits on it. If none does, it joins its
// lower neighbour.
Arena lay_out_arena(std::span<const Draft> kernels, const MemoryPlan& memory,
                    std::span<const ir::Band> bands) {
  Arena arena = {.offsets = std::vector<Size>(memory.blocks.size())};
  std::vector<Tenant> waiting = find_tenants(kernels, memory, bands);
  std::vector<Ledge> skyline = {{{1, static_cast<int>(kernels.size())}, 0}};
  const auto height_of = [](const Ledge& ledge) { return ledge.height.hint(); };
  while (!waiting.empty()) {
    auto lowest = std::ranges::min_element(skyline, {}, height_of);
    const auto [period, height] = *lowest;
    const auto tenant =
        std::ranges::find_if(waiting, [&](const Tenant& each) { return period.contains(each.life); });
    if (tenant == waiting.end()) {
      const bool joins_next = lowest == skyline.begin() ||
                              (lowest + 1 != skyline.end() && height_of(lowest[1]) < height_of(lowest[-1]));
      const auto left = joins_next ? lowest : lowest - 1;
      *left = {{left[0].period.first, left[1].period.last}, max(left[0].height, left[1].height)};
      skyline.erase(left + 1);
      continue;
    }
    const auto [block, life] = *tenant;
    waiting.erase(tenant);
    arena.offsets[block] = height;
    *lowest = {life, height + (ceil_divide(memory.blocks[block].bytes, alignment) * alignment)};
    if (period.first < life.first)
      lowest = skyline.insert(lowest, {{period.first, life.first - 1}, height}) + 1;
    if (life.last < period.last) skyline.insert(lowest + 1, {{life.last + 1, period.last}, height});
  }
  for (const Ledge& ledge : skyline) arena.bytes = max(arena.bytes, ledge.height);
  return arena;
}

}  // namespace frit::fusion
