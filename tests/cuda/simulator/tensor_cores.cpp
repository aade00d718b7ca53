// Tensor cores, and the instructions that feed them. `test_triton.py` holds this reading of them against the
// code of another compiler.

#include <cmath>
#include <cstring>

#include "ir/bits.h"
#include "tests/cuda/simulator/statement.h"

namespace frit::simulator {
namespace {

/// How the elements of an input lie in a word.
struct Format {
  int bits;
  double (*value)(Word);
};

double f32_of(Word bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

constexpr Format f16 = {16, [](Word bits) { return ir::decode(bits & 0xffff, DType::f16).as<double>(); }};
constexpr Format bf16 = {16, [](Word bits) { return f32_of(bits << 16); }};
constexpr Format tf32 = {32, [](Word bits) { return f32_of(bits & 0xffffe000); }};
constexpr Format s8 = {8, [](Word bits) -> double { return static_cast<std::int8_t>(bits); }};
constexpr Format u8 = {8, [](Word bits) -> double { return static_cast<std::uint8_t>(bits); }};

/// Operands are four registers of results, four of the left input, two of the right, and four of addends.
struct Multiplication {
  void operator()(const Warp& warp, Mask /*mask*/) const {
    ++warp.activity->multiplications;
    const int in_word = 32 / formats[0].bits;
    std::array<std::array<double, 32>, 16> left;  // NOLINT(*-member-init): as much as is read is set
    std::array<std::array<double, 32>, 8> right;  // NOLINT(*-member-init)
    for (int thread = 0; thread < warp_width; ++thread) {
      const auto unpack = [&](const Format& format, Operand word, std::array<double, 32>& line, int half) {
        for (int i = 0; i < in_word; ++i)
          line[(((half * 4) + (thread % 4)) * in_word) + i] =
              format.value(warp[word][thread] >> (i * format.bits));
      };
      for (int i = 0; i < 4; ++i)
        unpack(formats[0], operands[4 + i], left[(thread / 4) + (i % 2 * 8)], i / 2);
      for (int i = 0; i < 2; ++i) unpack(formats[1], operands[8 + i], right[thread / 4], i);
    }
    for (int thread = 0; thread < warp_width; ++thread) {
      std::array<Word, 4> results{};
      for (int i = 0; i < 4; ++i) {
        const auto& row = left[(thread / 4) + (i / 2 * 8)];
        const auto& column = right[(thread % 4 * 2) + (i % 2)];
        double sum = 0;
        for (int k = 0; k < 8 * in_word; ++k) sum += row[k] * column[k];
        const Word addend = warp[operands[10 + i]][thread];
        results[i] = add(addend, sum);
      }
      for (int i = 0; i < 4; ++i) warp[operands[i]][thread] = results[i];
    }
  }

  Word add(Word addend, double sum) const {
    if (formats[0].bits > 8) return std::bit_cast<std::uint32_t>(static_cast<float>(f32_of(addend) + sum));
    const std::int64_t total = static_cast<std::int32_t>(addend) + static_cast<std::int64_t>(sum);
    return saturates ? std::clamp<std::int64_t>(total, INT32_MIN, INT32_MAX) : total;
  }

  std::array<Format, 2> formats;
  std::vector<Operand> operands;
  bool saturates = false;
};

Action decode_multiplication(Statement& statement) {
  const auto take = [&](std::initializer_list<std::string_view> modifiers) {
    return std::ranges::all_of(modifiers, [&](std::string_view each) { return statement.take(each); });
  };
  const std::vector<Type>& types = statement.types;
  if (!take({"sync", "aligned", "row", "col"}) || statement.operands.size() != 14) return {};
  if (take({"m16n8k32"}) && types[1].bits == 8) {
    const bool saturates = take({"satfinite"});
    return Multiplication{
        {types[1].is_signed() ? s8 : u8, types[2].is_signed() ? s8 : u8}, statement.operands, saturates};
  }
  if (take({"m16n8k8", "tf32"})) return Multiplication{{tf32, tf32}, statement.operands};
  if (!take({"m16n8k16"})) return {};
  const Format half = take({"bf16"}) ? bf16 : f16;
  return Multiplication{{half, half}, statement.operands};
}

/// Each result is a matrix of 8 x 8 halves, whose lines eight threads give the addresses of.
Action decode_matrix_load(Statement& statement) {
  if (!statement.take("sync") || !statement.take("aligned") || !statement.take("m8n8") ||
      (!statement.take("shared") && !statement.take("shared::cta"))) {
    return {};
  }
  for (const char* implied : {"x1", "x2", "x4"}) statement.take(implied);
  return [transposes = statement.take("trans"), operands = statement.operands, offset = statement.offset](
             const Warp& warp, Mask /*mask*/) {
    const Register addresses = warp[operands.back()];
    for (std::size_t matrix = 0; matrix + 1 < operands.size(); ++matrix) {
      std::array<std::array<std::uint16_t, 8>, 8> lines{};
      for (int line = 0; line < 8; ++line) {
        const Word at = aligned(shared_address(addresses[(matrix * 8) + line] + offset), sizeof lines[line]);
        std::memcpy(&lines[line], warp.shared->find(at, sizeof lines[line]), sizeof lines[line]);
        warp.races->read(at, sizeof lines[line], RaceCheck::several);
      }
      for (int thread = 0; thread < warp_width; ++thread) {
        const auto half = [&](int i) -> Word {
          return transposes ? lines[(thread % 4 * 2) + i][thread / 4]
                            : lines[thread / 4][(thread % 4 * 2) + i];
        };
        warp[operands[matrix]][thread] = half(0) | (half(1) << 16);
      }
    }
  };
}

// The bytes move at once, but nobody may look until the thread has waited for them.
Action decode_copy(Statement& statement) {
  const std::vector<Operand>& operands = statement.operands;
  if (statement.take("commit_group")) {
    return [](const Warp& warp, Mask /*mask*/) { warp.copies->groups.emplace_back(); };
  }
  if (statement.take("wait_group")) {
    return [left = operands.at(0)](const Warp& warp, Mask /*mask*/) {
      for (auto& groups = warp.copies->groups; groups.size() > warp[left][0] + 1; groups.pop_front()) {
        for (const auto [address, bytes] : groups.front()) warp.races->finish_copy(address, bytes);
      }
    };
  }
  for (const char* hint : {"ca", "cg"}) statement.take(hint);
  if (!statement.take("shared") || !statement.take("global")) return {};
  return [operands, offsets = std::pair(statement.offset, statement.source_offset)](const Warp& warp,
                                                                                    Mask mask) {
    ++warp.activity->copies;
    for_each_thread(mask, [&](int i) {
      const std::size_t bytes = warp[operands[2]][i];
      const std::size_t given = static_cast<std::uint32_t>(warp[operands.back()][i]);
      require(given <= bytes, "copied more than it has room for", CUDA_ERROR_ILLEGAL_INSTRUCTION);
      const Word to = aligned(shared_address(warp[operands[0]][i] + offsets.first), bytes);
      std::byte* data = warp.shared->find(to, bytes);
      std::fill_n(data, bytes, std::byte{0});
      if (given > 0) {
        const Word from = aligned(warp[operands[1]][i] + offsets.second, bytes);
        std::memcpy(data, warp.global->find(from, given, Touch::read), given);
      }
      warp.races->start_copy(to, bytes, warp.first_thread + i);
      warp.copies->groups.back().push_back({to, bytes});
    });
  };
}

Action decode_rounding(Statement& statement) {
  if (statement.take("tf32")) {
    if (!statement.take("rna")) return {};
    return threadwise(statement,
                      [](Word a) { return std::isnan(f32_of(a)) ? 0x7fffe000 : (a + 0x1000) & 0xffffe000; });
  }
  const bool is_bf16 = statement.take("bf16x2");
  if ((!is_bf16 && !statement.take("f16x2")) || !statement.take("rn")) return {};
  return threadwise(statement, [dtype = is_bf16 ? DType::bf16 : DType::f16](Word high, Word low) {
    const auto round = [&](Word a) { return std::isnan(f32_of(a)) ? 0x7fff : ir::encode(f32_of(a), dtype); };
    return (round(high) << 16) | round(low);
  });
}

}  // namespace

Action decode_tensor_core(Statement& statement) {
  if (statement.opcode == "mma") return decode_multiplication(statement);
  if (statement.opcode == "ldmatrix") return decode_matrix_load(statement);
  if (statement.opcode == "cp" && statement.take("async")) return decode_copy(statement);
  return statement.opcode == "cvt" ? decode_rounding(statement) : Action();
}

}  // namespace frit::simulator
