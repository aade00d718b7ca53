#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include <frit/random.h>

#include "streams/tape.h"

namespace frit::runtime {

/// The random draws of an explicit capture. A draw's seed and counter are scalars of its window, so a replay
/// gets fresh numbers by replacing them with those that running the ops one by one would have used.
class Draws {
 public:
  /// The generator's next draw gives those bits. `advances` is false for more bits of the same draw.
  void add(Generator& generator, const Tensor& bits, bool advances);

  /// The draws of another tape, whose windows have been queued again on these storages.
  void add(const Draws& other, const std::vector<std::vector<streams::Storage*>>& storages);

  /// Nothing ran, so this gives the generators their counters back, and finds the draws on the tape.
  void finish(const streams::Tape& tape);

  bool empty() const { return sources_.empty(); }

  struct Replacement {
    std::size_t window;
    std::uint32_t scalar;
    ir::Word value;
  };

  /// Advances the generators by one replay.
  std::vector<Replacement> next() const;

 private:
  struct Site {
    std::size_t window;
    int slot;               ///< Of its bits.
    std::uint32_t counter;  ///< Among the window's scalars, as is the seed.
    std::uint32_t seed;
    std::uint64_t draw;
  };

  struct Source {
    std::shared_ptr<detail::GeneratorTie> tie;
    std::uint64_t draw_count = 0;
    std::unordered_map<const streams::Storage*, std::uint64_t> draw_of;
    std::vector<Site> sites;
  };

  Source& source_of(const std::shared_ptr<detail::GeneratorTie>& tie);

  std::vector<Source> sources_;
};

}  // namespace frit::runtime
