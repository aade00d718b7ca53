// Instructions that move bits: between registers, threads and memory.

#include <cstring>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/statement.h"
#include "tests/cuda/simulator/survey.h"

namespace frit::simulator {
namespace {

Action decode_move(const Statement& statement) {
  if (statement.operands.size() == 2) return threadwise(statement, [](Word a) { return a; });
  const Type part = {'b', statement.types.front().bits / static_cast<int>(statement.operands.size() - 1)};
  if (!statement.starts_with_braces) {
    const bool has_four = statement.operands.size() == 5;
    return threadwise(statement, [=](Word a, Word b, Word c, Word d) {
      const Word upper = has_four ? part.read(c) | (d << part.bits) : 0;
      return part.read(a) | ((part.read(b) | (upper << part.bits)) << part.bits);
    });
  }
  return [part, operands = statement.operands](const Warp& warp, Mask mask) {
    for_each_thread(mask, [&](int i) {
      const Word whole = warp[operands.back()][i];
      for (std::size_t k = 0; k + 1 < operands.size(); ++k) warp[operands[k]][i] = whole >> (k * part.bits);
    });
  };
}

// A parameter of one word is a register, so its address names that register.
Action decode_parameter_access(const Statement& statement) {
  if (statement.operands.size() != 2 || (statement.opcode == "st" && statement.offset != 0)) return {};
  return threadwise(statement, [type = statement.types.front(), shift = 8 * statement.offset](Word a) {
    return type.read(a >> shift);
  });
}

struct Access {
  Type type;
  bool is_store;
  bool is_shared;
  Memory* parameters;  ///< If it reads an array of them.
  Operand address;
  std::int64_t offset;
  std::vector<Operand> elements;

  void operator()(const Warp& warp, Mask mask) const {
    if (type.bits == 8) move<std::uint8_t>(warp, mask);
    if (type.bits == 16) move<std::uint16_t>(warp, mask);
    if (type.bits == 32) move<std::uint32_t>(warp, mask);
    if (type.bits == 64) move<std::uint64_t>(warp, mask);
  }

  template <class T>
  void move(const Warp& warp, Mask mask) const {
    const std::size_t bytes = sizeof(T) * elements.size();
    for_each_thread(mask, [&](int i) {
      const Word at =
          aligned(is_shared ? shared_address(warp[address][i] + offset) : warp[address][i] + offset, bytes);
      Memory* const own = is_shared ? warp.shared : parameters;
      std::byte* data = own != nullptr ? own->find(at, bytes)
                                       : warp.global->find(at, bytes, is_store ? Touch::write : Touch::read);
      // Indices are garbage in a survey, so their checks must stay unheard.
      if (is_store && !is_shared && is_surveying() && warp.global->is_pinned(at, bytes)) return;
      if (is_shared && is_store) warp.races->write(at, bytes, warp.first_thread + i);
      if (is_shared && !is_store) warp.races->read(at, bytes, warp.first_thread + i);
      for (const Operand element : elements) {
        auto value = static_cast<T>(warp[element][i]);
        if (is_store) {
          std::memcpy(data, &value, sizeof value);
        } else {
          std::memcpy(&value, data, sizeof value);
          warp[element][i] = type.read(value);
        }
        data += sizeof value;
      }
    });
  }
};

Action decode_access(Statement& statement) {
  const bool is_parameter = statement.take("param");
  if (is_parameter && statement.parameters == nullptr) return decode_parameter_access(statement);
  const bool is_shared = statement.take("shared") || statement.take("shared::cta");
  if (is_parameter ? statement.opcode != "ld" : !is_shared && !statement.take("global")) return {};
  for (const char* implied : {"nc", "v2", "v4"}) statement.take(implied);
  const bool is_store = statement.opcode == "st";
  if (is_shared)
    statement.shared_bytes =
        statement.types.front().bits / 8 * (static_cast<int>(statement.operands.size()) - 1);
  const std::vector<Operand>& operands = statement.operands;
  return Access{.type = statement.types.front(),
                .is_store = is_store,
                .is_shared = is_shared,
                .parameters = is_parameter ? statement.parameters : nullptr,
                .address = is_store ? operands.front() : operands.back(),
                .offset = statement.offset,
                .elements = {operands.begin() + (is_store ? 1 : 0), operands.end() - (is_store ? 0 : 1)}};
}

// Warps run one after another, so any update is atomic.
Action decode_atomic(Statement& statement) {
  for (const char* implied : {"relaxed", "gpu"}) statement.take(implied);
  const Type type = statement.types.front();
  const bool adds = statement.take("add");
  const bool is_minimum = statement.take("min");
  if (!statement.take("global") || type.is_float() || !(adds || is_minimum || statement.take("max")))
    return {};
  return [=, operands = statement.operands, offset = statement.offset](const Warp& warp, Mask mask) {
    for_each_thread(mask, [&](int i) {
      std::byte* data = warp.global->find(warp[operands[1]][i] + offset, type.bits / 8, Touch::write);
      Word before = 0;
      std::memcpy(&before, data, type.bits / 8);
      const Word a = type.read(before);
      const Word b = type.read(warp[operands[2]][i]);
      const bool is_less =
          type.is_signed() ? static_cast<std::int64_t>(a) < static_cast<std::int64_t>(b) : a < b;
      const Word extreme = is_less == is_minimum ? a : b;
      const Word after = adds ? a + b : extreme;
      std::memcpy(data, &after, type.bits / 8);
      warp[operands[0]][i] = a;
    });
  };
}

Action decode_shuffle(Statement& statement) {
  if (!statement.take("sync") || !statement.take("bfly")) return {};
  return [operands = statement.operands](const Warp& warp, Mask mask) {
    const Register values = warp[operands[1]];
    for_each_thread(mask, [&](int i) {
      const bool spans_warp = static_cast<Mask>(warp[operands[3]][i]) == warp_width - 1 &&
                              static_cast<Mask>(warp[operands[4]][i]) == whole_warp;
      require(spans_warp, "shuffled within part of a warp", CUDA_ERROR_ILLEGAL_INSTRUCTION);
      warp[operands[0]][i] = values[(i ^ warp[operands[2]][i]) % warp_width];
    });
  };
}

}  // namespace

Action decode_movement(Statement& statement) {
  const std::string_view opcode = statement.opcode;
  if (opcode == "mov") return decode_move(statement);
  if (opcode == "selp") {
    return threadwise(statement, [](Word a, Word b, Word c) { return (c & 1) != 0 ? a : b; });
  }
  if (opcode == "ld" || opcode == "st") return decode_access(statement);
  if (opcode == "atom") return decode_atomic(statement);
  return opcode == "shfl" ? decode_shuffle(statement) : Action();
}

}  // namespace frit::simulator
