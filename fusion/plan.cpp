#include "fusion/plan.h"

#include <algorithm>
#include <unordered_map>

#include "fusion/arena.h"
#include "fusion/bands.h"
#include "fusion/lower/lower.h"
#include "fusion/memory.h"
#include "fusion/partition.h"
#include "fusion/parts.h"
#include "fusion/rewrite/chains.h"
#include "fusion/rewrite/interleave.h"
#include "fusion/rewrite/margins.h"
#include "fusion/rewrite/overlays.h"
#include "fusion/rewrite/scans.h"
#include "ir/slices.h"

namespace frit::fusion {
namespace {

/// The rewrites come first, since each changes what there is to fuse.
std::vector<Draft> draft_kernels(Dataflow& flow, const ir::Target& target, bool fuse, bool is_cut_short) {
  if (fuse) interleave_channels(flow, target, is_cut_short && target.keeps_interleaved);
  block_scans(flow, target);
  std::vector<std::unique_ptr<Cluster>> chains;
  if (fuse) {
    overlay_pieces(flow, target);
    trim_fills_to_margins(flow);
    chains = find_chains(flow, target);
  }
  std::vector<Draft> drafts;
  for (const auto& cluster : partition(flow, std::move(chains), target, fuse)) {
    std::ranges::move(lower(flow, *cluster, target), std::back_inserter(drafts));
  }
  return fuse ? share_launches(std::move(drafts), flow.buffers, target) : std::move(drafts);
}

class PlanWriter {
 public:
  PlanWriter(const Dataflow& flow, const MemoryPlan& memory, const Arena& arena, SizeRecorder& sizes)
      : buffers_(flow.buffers), memory_(memory), sizes_(sizes), last_writer_(flow.buffers.size(), none) {
    for (std::size_t i = 0; i < memory.blocks.size(); ++i) {
      plan_.blocks.push_back({.bytes = sizes.place_of(memory.blocks[i].bytes),
                              .incoming_slot = memory.blocks[i].incoming_slot,
                              .offset = sizes.place_of(arena.offsets[i])});
    }
    plan_.arena_bytes = sizes.place_of(arena.bytes);
    // A slot's first buffer has the slot's number.
    for (int slot = 0; slot < static_cast<int>(flow.final_buffers.size()); ++slot) {
      const BufferId last = flow.final_buffers[slot];
      if (flow.buffers[last].outgoing_slot == none || memory.block_of[last] == none) continue;
      plan_.blocks[memory.block_of[last]].outgoing_slot = slot;
      if (memory.block_of[slot] == none) plan_.replaced_slots.push_back(slot);
      if (const std::optional<Interleaving>& left = flow.buffers[last].interleaving) {
        plan_.interleaved.push_back(
            {slot, {sizes.place_of(left->channels), sizes.place_of(left->area), left->dtype}});
      }
    }
  }

  void add(const Draft& draft, ir::Band band) {
    if (draft.parts > 0) {
      const auto [known, is_new] = kernels_.try_emplace(draft.kernel, static_cast<int>(plan_.kernels.size()));
      if (is_new) plan_.kernels.push_back(draft.kernel);
      plan_.launches.push_back({.kernel = known->second,
                                .parts = draft.parts,
                                .first_argument = static_cast<int>(plan_.arguments.size()),
                                .reason = draft.reason,
                                .band = band});
    }
    std::vector<int>& ops = plan_.launches.back().ops;
    ops.insert(ops.end(), draft.ops.begin(), draft.ops.end());
    note_producers(draft);

    for (const Size extent : draft.space.extents) pass(extent);
    for (const Reference& reference : draft.references) {
      if (reference.kind == Reference::Kind::store && reference.op != none) {
        plan_.launches.back().results.push_back({reference.op, memory_.block_of[reference.buffer]});
      }
      pass_base(reference);
      for (const Size stride : reference.at.strides) pass(stride);
    }
    for (const ScalarSource& scalar : draft.scalars) {
      pass(scalar.value, scalar.index == none ? 0 : plan_.first_scalar_base() + scalar.index);
    }
    if (draft.kernel.takes_packed) note_weight(draft);
  }

  Plan finish() && {
    for (Plan::Launch& launch : plan_.launches) {
      std::ranges::sort(launch.ops);
      launch.ops.erase(std::ranges::unique(launch.ops).begin(), launch.ops.end());
    }
    plan_.sizes = sizes_.finish();
    return std::move(plan_);
  }

 private:
  void pass(Size offset, int base = 0) { plan_.arguments.push_back({sizes_.place_of(offset), base}); }

  void pass_base(const Reference& reference) {
    if (reference.is_memory()) {
      pass(reference.at.offset * size_of(reference.dtype),
           Plan::first_block_base + memory_.block_of[reference.buffer]);
    } else if (reference.kind == Reference::Kind::check) {
      pass(static_cast<std::int64_t>(plan_.checked_ops.size() * sizeof(Plan::CheckRecord)),
           Plan::checks_base);
      plan_.checked_ops.push_back(reference.op);
    } else {
      pass(reference.at.offset);
    }
  }

  void note_weight(const Draft& draft) {
    const ir::DotInput right(draft.kernel, ir::first_reduction(draft.kernel), 1);
    const Reference& load = draft.references[draft.kernel.code[right.value].slot];
    const Buffer& buffer = buffers_[load.buffer];
    if (buffer.incoming_slot == none || buffer.outgoing_slot == none || buffer.interleaving) return;

    std::vector view = {sizes_.place_of(size_of(load.dtype)), sizes_.place_of(load.at.offset)};
    for (const int axis : list_axes(right.across | right.depth)) {
      view.insert(view.end(),
                  {sizes_.place_of(draft.space.extents[axis]), sizes_.place_of(load.at.strides[axis])});
    }
    auto weight = std::ranges::find_if(plan_.weights, [&](const Plan::Weight& known) {
      return known.slot == buffer.incoming_slot && known.view == view;
    });
    if (weight == plan_.weights.end()) {
      const int launch = static_cast<int>(plan_.launches.size()) - 1;
      weight = plan_.weights.insert(weight, {buffer.incoming_slot, launch, std::move(view)});
    }
    weight->arguments.push_back(plan_.launches.back().first_argument + draft.kernel.packed_argument());
  }

  void note_producers(const Draft& draft) {
    std::vector<int>& producers = plan_.launches.back().after;
    const int launch = static_cast<int>(plan_.launches.size()) - 1;
    for (const Reference& reference : draft.references) {
      if (!reference.is_memory()) continue;
      int& writer = last_writer_[reference.buffer];
      if (writer != none && writer != launch && std::ranges::find(producers, writer) == producers.end()) {
        producers.push_back(writer);
      }
      if (reference.kind == Reference::Kind::store) writer = launch;
    }
  }

  std::span<const Buffer> buffers_;
  const MemoryPlan& memory_;
  SizeRecorder& sizes_;
  Plan plan_;
  std::unordered_map<ir::Kernel, int, ir::KernelHash> kernels_;
  std::vector<int> last_writer_;  ///< For each buffer.
};

}  // namespace

Plan make_plan(const ir::Window& window, const ir::Target& target, bool fuse) {
  SizeRecorder sizes(window.integers);
  Dataflow flow = build_dataflow(window, sizes);
  find_dependencies(flow);
  const std::vector<Draft> drafts = draft_kernels(flow, target, fuse, window.is_cut_short);
  const MemoryPlan memory = plan_memory(flow.buffers, drafts);
  const std::vector<ir::Band> bands =
      find_bands(drafts, flow.buffers, memory, fuse ? target.max_band_shared_bytes : 0);
  PlanWriter writer(flow, memory, lay_out_arena(drafts, memory, bands), sizes);
  for (std::size_t i = 0; i < drafts.size(); ++i) writer.add(drafts[i], bands[i]);
  return std::move(writer).finish();
}

}  // namespace frit::fusion
