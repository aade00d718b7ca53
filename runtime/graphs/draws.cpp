#include "runtime/graphs/draws.h"

#include <algorithm>
#include <cstddef>
#include <mutex>

namespace frit {

/// How graphs reach a generator. It takes the generator's place when that ends.
class detail::GeneratorTie {
 public:
  static const std::shared_ptr<GeneratorTie>& of(Generator& generator) {
    if (!generator.link.tie_) generator.link.tie_ = std::make_shared<GeneratorTie>(generator);
    return generator.link.tie_;
  }

  explicit GeneratorTie(Generator& generator) : generator_(&generator) {}

  /// Returns the generator as it was before.
  Generator advance(std::uint64_t draws) {
    const std::scoped_lock lock(mutex_);
    return {generator_->seed, std::exchange(generator_->counter, generator_->counter + draws)};
  }

  void take_over() {
    const std::scoped_lock lock(mutex_);
    successor_ = *generator_;
    generator_ = &successor_;
    if (older_) older_->take_over();
  }

  /// The generator has been moved to `home`, which keeps the graphs that it had, as it does when reseeded.
  static void follow(std::shared_ptr<GeneratorTie> moved, GeneratorLink& home) {
    auto* generator =
        reinterpret_cast<Generator*>(reinterpret_cast<char*>(&home) - offsetof(Generator, link));
    std::shared_ptr<GeneratorTie>* end = &moved;
    for (; *end; end = &(*end)->older_) {
      const std::scoped_lock lock((*end)->mutex_);
      (*end)->generator_ = generator;
    }
    *end = std::move(home.tie_);
    home.tie_ = std::move(moved);
  }

 private:
  std::mutex mutex_;
  Generator* generator_;
  Generator successor_;
  std::shared_ptr<GeneratorTie> older_;  ///< Of the same generator.
};

void detail::GeneratorLink::take_tie(GeneratorLink& other) noexcept {
  GeneratorTie::follow(std::move(other.tie_), *this);
}
void detail::GeneratorLink::untie() noexcept { tie_->take_over(); }

namespace runtime {

Draws::Source& Draws::source_of(const std::shared_ptr<detail::GeneratorTie>& tie) {
  const auto known = std::ranges::find(sources_, tie, &Source::tie);
  return known != sources_.end() ? *known : sources_.emplace_back(Source{tie});
}

void Draws::add(const Draws& other, const std::vector<std::vector<streams::Storage*>>& storages) {
  for (const Source& theirs : other.sources_) {
    Source& source = source_of(theirs.tie);
    for (const Site& site : theirs.sites)
      source.draw_of[storages[site.window][site.slot]] = source.draw_count + site.draw;
    source.draw_count += theirs.draw_count;
  }
}

void Draws::add(Generator& generator, const Tensor& bits, bool advances) {
  Source& source = source_of(detail::GeneratorTie::of(generator));
  source.draw_of[streams::Storage::of(bits.handle())] = source.draw_count;
  if (advances) ++source.draw_count;
}

void Draws::finish(const streams::Tape& tape) {
  for (Source& source : sources_) source.tie->advance(-source.draw_count);
  for (std::size_t window = 0; window < tape.windows.size(); ++window) {
    const streams::Batch& batch = *tape.windows[window].batch;
    for (const ir::OpRecord& op : batch.window.ops) {
      if (op.code != OpCode::philox) continue;
      for (Source& source : sources_) {
        const auto found = source.draw_of.find(batch.storages[op.result.slot]);
        if (found == source.draw_of.end()) continue;
        source.sites.push_back(
            {window, op.result.slot, op.operands[1].data, op.operands[2].data, found->second});
      }
    }
  }
}

std::vector<Draws::Replacement> Draws::next() const {
  std::vector<Replacement> replacements;
  for (const Source& source : sources_) {
    const Generator start = source.tie->advance(source.draw_count);
    for (const Site& site : source.sites) {
      replacements.push_back({site.window, site.counter, start.counter + site.draw});
      replacements.push_back({site.window, site.seed, start.seed});
    }
  }
  return replacements;
}

}  // namespace runtime
}  // namespace frit
