#include "devices/cpu/dot_instructions.h"

#ifdef __aarch64__

#include <arm_neon.h>

namespace frit::devices::cpu {
namespace {

namespace sets = codegen::instruction_sets;

FRIT_VECTOR_UNIT(Bf16Unit, sets::neon, [[gnu::target("arch=armv8.2-a+bf16")]]);
FRIT_VECTOR_UNIT(MixedUnit, sets::neon, [[gnu::target("arch=armv8.2-a+i8mm")]]);
FRIT_VECTOR_UNIT(SignedUnit, sets::neon, [[gnu::target("arch=armv8.2-a+dotprod")]]);

using Floats = Lanes<float, Bf16Unit::bytes>::Vector;
using Words = Lanes<std::uint32_t, SignedUnit::bytes>::Vector;

struct Bf16Pairs {
  using Element = float;

  [[gnu::target("arch=armv8.2-a+bf16")]] static void add(Floats& sum, float a, const Floats& b,
                                                         float /*a_flips*/) {
    sum = vbfdotq_f32(sum, vreinterpretq_bf16_f32(vdupq_n_f32(a)), vreinterpretq_bf16_f32(b));
  }
};

/// The left bytes are unsigned, and the right ones signed.
struct MixedQuads {
  using Element = std::uint32_t;

  [[gnu::target("arch=armv8.2-a+i8mm")]] static void add(Words& sum, Element a, const Words& b,
                                                         Element /*a_flips*/) {
    sum = vreinterpretq_u32_s32(vusdotq_s32(vreinterpretq_s32_u32(sum), vreinterpretq_u8_u32(vdupq_n_u32(a)),
                                            vreinterpretq_s8_u32(b)));
  }
};

struct SignedQuads {
  using Element = std::uint32_t;

  [[gnu::target("arch=armv8.2-a+dotprod")]] static void add(Words& sum, Element a, const Words& b,
                                                            Element /*a_flips*/) {
    sum = vreinterpretq_u32_s32(
        vdotq_s32(vreinterpretq_s32_u32(sum), vreinterpretq_s8_u32(vdupq_n_u32(a)), vreinterpretq_s8_u32(b)));
  }
};

template <class Term, class Instruction, class Unit, DType Left>
Microkernels microkernels_of() {
  return in_groups_of<Term>(dot_multiplier<Instruction, Unit, Left>().described,
                            zip_terms<Term, sets::neon.lanes>);
}

}  // namespace

Microkernels dot_microkernels(DType left) {
  if (left == DType::bf16) return microkernels_of<std::uint16_t, Bf16Pairs, Bf16Unit, DType::bf16>();
  if (left == DType::u8) return microkernels_of<std::uint8_t, MixedQuads, MixedUnit, DType::u8>();
  return microkernels_of<std::uint8_t, SignedQuads, SignedUnit, DType::i8>();
}

}  // namespace frit::devices::cpu

#endif
