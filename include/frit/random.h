#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <frit/tensor.h>

namespace frit {

namespace detail {

class GeneratorTie;

/// Lets the graphs that captured a generator's draws advance it. A copy of the generator has no such graphs,
/// and a move takes them along.
class FRIT_API GeneratorLink {
 public:
  GeneratorLink() = default;
  GeneratorLink(const GeneratorLink& /*other*/) noexcept {}
  GeneratorLink& operator=(const GeneratorLink& /*other*/) noexcept { return *this; }  // NOLINT: copies none
  GeneratorLink(GeneratorLink&& other) noexcept { *this = std::move(other); }
  GeneratorLink& operator=(GeneratorLink&& other) noexcept {
    if (other.tie_ && &other != this) take_tie(other);
    return *this;
  }
  ~GeneratorLink() {
    if (tie_) untie();
  }

 private:
  friend class GeneratorTie;
  void take_tie(GeneratorLink& other) noexcept;
  void untie() noexcept;

  std::shared_ptr<GeneratorTie> tie_;
};

}  // namespace detail

/// A value depends only on the seed, the counter and its row-major position, so a copy of a generator repeats
/// its draws. Each draw adds 1 to the counter. One thread may use a generator at a time.
struct Generator {
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
  detail::GeneratorLink link{};
};

namespace detail {

/// Tells the current stream's capture, if there is one, that `bits` are a draw, so that each replay draws
/// anew.
void note_draw(Generator& generator, const Tensor& bits, bool advances);

}  // namespace detail

/// Floats in [0, 1): the multiples of the dtype's spacing just below 1, all equally likely.
FRIT_API Tensor uniform(Generator& generator, const Dims& shape, DType dtype = DType::f32,
                        Device device = default_device());

/// Floats with mean 0 and variance 1.
FRIT_API Tensor normal(Generator& generator, const Dims& shape, DType dtype = DType::f32,
                       Device device = default_device());

/// Booleans that are true with the given probability.
FRIT_API Tensor bernoulli(Generator& generator, const Dims& shape, double probability,
                          Device device = default_device());
FRIT_API Tensor bernoulli(Generator& generator, const Tensor& probabilities);

/// Integers in [low, high). The chance of each is within 2^-64 of an equal share.
FRIT_API Tensor random_integers(Generator& generator, const Dims& shape, std::int64_t low, std::int64_t high,
                                DType dtype = DType::i64, Device device = default_device());

}  // namespace frit
