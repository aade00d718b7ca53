#pragma once

#include <algorithm>

#include "devices/cpu/register_tiles.h"

// Instructions that add a group of narrow products to each lane. Each processor's are in a file of its own.

namespace frit::devices::cpu {

/// For a left input of bf16, u8 or i8, which one of the host's extensions takes.
Microkernels dot_microkernels(DType left);

/// The loops of an instruction, in the tile that the unit's instruction set gives it.
template <class Instruction, class Unit, DType Left>
constexpr auto dot_multiplier() {
  constexpr auto takes_left = [](const codegen::Extension& row) { return row.unit.inputs[0] == Left; };
  constexpr ir::MatrixUnit tile = std::ranges::find_if(Unit::set.extensions, takes_left)->unit;
  return Multiplier<Instruction, Unit, tile.rows, tile.columns>();
}

/// `Microkernels::zip`. It takes on the instruction set of its caller.
template <class Term, int Count>
[[gnu::always_inline]] inline void zip_terms(const std::byte* from, std::byte* to, std::int64_t pitch,
                                             std::int64_t depth) {
  using Words = typename Lanes<std::uint32_t, Count * sizeof(std::uint32_t)>::Vector;
  constexpr int group = sizeof(std::uint32_t) / sizeof(Term);
  for (std::int64_t line = 0; line < depth; ++line) {
    for (std::int64_t column = 0; column < pitch; column += Count, to += sizeof(Words)) {
      Words words = {};
#pragma GCC unroll 4
      for (int i = 0; i < group; ++i) {
        typename Lanes<Term, Count * sizeof(Term)>::Vector terms;
        std::memcpy(&terms, from + (((((line * group) + i) * pitch) + column) * sizeof(Term)), sizeof terms);
        words |= __builtin_convertvector(terms, Words) << (8 * sizeof(Term) * i);
      }
      std::memcpy(to, &words, sizeof words);
    }
  }
}

template <class Term>
Microkernels in_groups_of(Microkernels kernels, decltype(Microkernels::zip) zip) {
  kernels.group = kernels.element_bytes / static_cast<int>(sizeof(Term));
  kernels.zip = zip;
  return kernels;
}

}  // namespace frit::devices::cpu
