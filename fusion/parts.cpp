#include "fusion/parts.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <unordered_map>

#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

constexpr int max_parts = 64;

/// The bytes that stores touch in each period of a buffer. Pieces that are joined along any axis lie apart by
/// this measure.
struct Stretch {
  Size period;  ///< 0 if there is just one.
  Size first;
  Size end;

  static Stretch of(const Space& space, const Reference& store) {
    const Size element = size_of(store.dtype);
    const auto [least, greatest] = space.bounds(store.at);
    const Size period = store.at.strides[0];
    if (known_at_most(2, period)) {
      const Size first = least % period;
      const Size end = first + (greatest - least) - ((space.extents[0] - 1) * period) + 1;
      if (known_at_most(end + 1, first + period) && known_at_most(end, period)) {
        return {period * element, first * element, end * element};
      }
    }
    return {0, least * element, (greatest + 1) * element};
  }

  std::optional<Stretch> joined_if_apart(const Stretch& other) const {
    const bool is_apart = known_equal(period, other.period) &&
                          (known_at_most(end, other.first) || known_at_most(other.end, first));
    return is_apart ? std::optional(Stretch{period, min(first, other.first), max(end, other.end)})
                    : std::nullopt;
  }
};

class Sharer {
 public:
  Sharer(std::span<const Buffer> buffers, const ir::Target& target)
      : buffers_(buffers), target_(target), histories_(buffers.size()) {}

  void add(Draft& draft) {
    int launch = static_cast<int>(launches_.size());
    if (may_share(draft.kernel)) {
      const auto [open, is_new] = open_.try_emplace(draft.kernel, launch);
      if (!is_new && can_join(draft, open->second)) launch = open->second;
      open->second = launch;
    }
    if (launch == std::ssize(launches_)) launches_.emplace_back();
    launches_[launch].push_back(&draft);
    for (const Reference& reference : draft.references) {
      if (!reference.is_memory()) continue;
      History& history = histories_[reference.buffer];
      if (reference.kind == Reference::Kind::load) {
        history.last_reader = std::max(history.last_reader, launch);
      } else if (std::exchange(history.last_writer, launch) != launch) {
        history.written = std::nullopt;
      }
    }
  }

  std::vector<Draft> finish() && {
    std::vector<Draft> drafts;
    for (const std::vector<Draft*>& parts : launches_) {
      for (Draft* part : parts) {
        part->parts = part == parts.front() ? static_cast<int>(parts.size()) : 0;
        if (parts.size() > 1 && target_.max_launch_arguments != 0)
          part->kernel.max_parts = capacity(part->kernel);
        drafts.push_back(std::move(*part));
      }
    }
    return drafts;
  }

 private:
  struct History {
    int last_writer = none;
    int last_reader = none;
    std::optional<Stretch> written;  ///< By the last writer, once a second part has asked.
  };

  static bool may_share(const ir::Kernel& kernel) { return kernel.form <= ir::Form::columns; }

  int capacity(const ir::Kernel& kernel) const {
    if (target_.max_launch_arguments == 0) return max_parts;
    const auto fitting = static_cast<unsigned>(target_.max_launch_arguments / kernel.argument_count());
    return std::min(max_parts, static_cast<int>(std::bit_floor(fitting)));
  }

  /// A part that runs early also keeps its scratch in use for longer. One that reads nothing could run as
  /// early as it likes, so it may have none.
  bool is_small(const Draft& draft) const {
    const bool reads = std::ranges::count(draft.references, Reference::Kind::load, &Reference::kind) > 0;
    return known_at_most(draft.space.count(), target_.max_part_points) &&
           std::ranges::all_of(draft.references, [&](const Reference& store) {
             const bool is_new = store.kind == Reference::Kind::store &&
                                 buffers_[store.buffer].is_short_lived() && !buffers_[store.buffer].is_blank;
             return !is_new || (reads && known_at_most(buffers_[store.buffer].bytes, Buffer::small_bytes));
           });
  }

  static const Reference* only_store(const Draft& draft, BufferId buffer) {
    const auto touches = [&](const Reference& reference) {
      return reference.is_memory() && reference.buffer == buffer;
    };
    const auto found = std::ranges::find_if(draft.references, touches);
    return std::ranges::count_if(draft.references, touches) == 1 && !found->is_irregular ? &*found : nullptr;
  }

  bool can_join(const Draft& draft, int launch) {
    const std::vector<Draft*>& parts = launches_[launch];
    const Reference* beside = nullptr;  // A store to a buffer that the launch writes too.
    for (const Reference& reference : draft.references) {
      if (!reference.is_memory()) continue;
      const History& history = histories_[reference.buffer];
      const bool stores = reference.kind == Reference::Kind::store;
      if (stores && history.last_reader >= launch) return false;
      if (history.last_writer < launch) continue;
      if (!stores || history.last_writer > launch || reference.is_irregular || beside != nullptr)
        return false;
      beside = &reference;
    }
    if (std::ssize(parts) >= capacity(draft.kernel) || !is_small(draft) ||
        (parts.size() == 1 && !is_small(*parts[0]))) {
      return false;
    }
    return beside == nullptr || lies_apart(draft, *beside, parts);
  }

  bool lies_apart(const Draft& draft, const Reference& store, std::span<Draft* const> parts) {
    std::optional<Stretch>& written = histories_[store.buffer].written;
    // Until now, one part has written it.
    for (auto part = parts.begin(); !written && part != parts.end(); ++part) {
      if (const Reference* other = only_store(**part, store.buffer))
        written = Stretch::of((*part)->space, *other);
    }
    const std::optional<Stretch> both =
        written ? written->joined_if_apart(Stretch::of(draft.space, store)) : std::nullopt;
    if (both) written = both;
    return both.has_value();
  }

  std::span<const Buffer> buffers_;
  const ir::Target& target_;
  std::vector<History> histories_;  ///< For each buffer.
  std::vector<std::vector<Draft*>> launches_;
  std::unordered_map<ir::Kernel, int, ir::KernelHash> open_;  ///< The last launch of each kernel.
};

}  // namespace

std::vector<Draft> share_launches(std::vector<Draft> drafts, std::span<const Buffer> buffers,
                                  const ir::Target& target) {
  Sharer sharer(buffers, target);
  for (Draft& draft : drafts) sharer.add(draft);
  return std::move(sharer).finish();
}

}  // namespace frit::fusion
