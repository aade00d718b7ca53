#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/program.h"

namespace frit::simulator {

/// A PTX type: `b`, `u`, `s`, `f` or `p` (predicate), and a width.
struct Type {
  char kind = 'b';
  int bits = 64;

  bool is_float() const { return kind == 'f'; }
  bool is_signed() const { return kind == 's'; }

  /// The register's value in this type, extended to 64 bits.
  Word read(Word word) const {
    const int spare = 64 - bits;
    return is_signed() ? static_cast<Word>(static_cast<std::int64_t>(word << spare) >> spare)
                       : word << spare >> spare;
  }
};

/// One parsed instruction. Decoding must `take` all its modifiers, so none is ever ignored.
struct Statement {
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::vector<Type> types;
  std::vector<Operand> operands;  ///< In the order of the text, with braces and brackets removed.
  bool starts_with_braces = false;
  std::int64_t offset = 0;         ///< Of the address, if there is one.
  std::int64_t source_offset = 0;  ///< Of a second one.
  int shared_bytes = 4;            ///< Decoding sets it for an access to shared memory that is smaller.
  /// Set unless the address is the name of a parameter that is one word.
  Memory* parameters = nullptr;

  bool take(std::string_view modifier) { return std::erase(modifiers, modifier) > 0; }
};

/// It may come from a register of 32 bits.
inline Word shared_address(Word word) { return static_cast<std::uint32_t>(word); }

inline Word aligned(Word address, std::size_t bytes) {
  if ((address & (bytes - 1)) == 0) return address;
  throw Fault(CUDA_ERROR_MISALIGNED_ADDRESS, "the {} bytes at {:#x} are misaligned", bytes, address);
}

/// Sets the first operand to a function of the next four, or of as many as there are.
template <class Function>
Action threadwise(const Statement& statement, Function function) {
  std::array<Operand, 5> operands{};
  std::copy_n(statement.operands.begin(), std::min(statement.operands.size(), operands.size()),
              operands.begin());
  return [operands, function](const Warp& warp, Mask mask) {
    Register& result = warp[operands[0]];
    const Register& a = warp[operands[1]];
    const Register& b = warp[operands[2]];
    const Register& c = warp[operands[3]];
    const Register& d = warp[operands[4]];
    for_each_thread(mask, [&](int i) {
      if constexpr (std::is_invocable_v<Function, Word>) {
        result[i] = function(a[i]);
      } else if constexpr (std::is_invocable_v<Function, Word, Word>) {
        result[i] = function(a[i], b[i]);
      } else if constexpr (std::is_invocable_v<Function, Word, Word, Word>) {
        result[i] = function(a[i], b[i], c[i]);
      } else {
        result[i] = function(a[i], b[i], c[i], d[i]);
      }
    });
  };
}

/// The outcomes of a comparison, as bits.
enum Outcome : std::uint8_t { below = 1, same = 2, above = 4, unordered = 8 };

/// Takes the comparison of a `setp`, and gives the outcomes for which it holds.
int take_comparison(Statement& statement);

template <class T>
Word holds(int outcomes, T a, T b) {
  const int outcome = (a < b ? below : 0) | (a == b ? same : 0) | (a > b ? above : 0);
  return (outcomes & (outcome == 0 ? unordered : outcome)) != 0 ? 1 : 0;
}

// Each gives nothing for an instruction that is not of its kind.
Action decode_tensor_core(Statement& statement);
Action decode_movement(Statement& statement);
Action decode_float(Statement& statement);
Action decode_integer(Statement& statement);

}  // namespace frit::simulator
