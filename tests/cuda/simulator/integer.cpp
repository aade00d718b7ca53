// Integer and predicate instructions.

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/statement.h"

namespace frit::simulator {
namespace {

constexpr Type u32 = {'u', 32};

/// Holds the values of every integer type.
__int128_t number(Type type, Word word) {
  if (type.is_signed()) return static_cast<std::int64_t>(type.read(word));
  return type.read(word);
}

Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

Word shift_right(Type type, Word a, Word count) {
  return static_cast<Word>(number(type, a) >> std::min<Word>(count, 64));
}

__int128_t divisor(Type type, Word word) {
  require(type.read(word) != 0, "divided by zero, which PTX leaves unspecified", CUDA_ERROR_LAUNCH_FAILED);
  return number(type, word);
}

Action decode_multiply(Statement& statement, Type type) {
  const Word addend_mask = statement.opcode == "mad" ? ~Word{0} : 0;
  if (statement.take("lo") || statement.take("wide")) {
    return threadwise(
        statement, [=](Word a, Word b, Word c) { return (type.read(a) * type.read(b)) + (c & addend_mask); });
  }
  if (!statement.take("hi")) return {};
  return threadwise(statement, [=](Word a, Word b, Word c) {
    const auto product =
        static_cast<__uint128_t>(number(type, a)) * static_cast<__uint128_t>(number(type, b));
    return static_cast<Word>(product >> type.bits) + (c & addend_mask);
  });
}

Word extract_field(Type type, Word a, Word position, Word length) {
  length &= 0xff;
  if (length == 0) return 0;
  const Type field = {type.kind, static_cast<int>(std::min<Word>(length, 64))};
  return field.read(shift_right(type, a, position & 0xff));
}

Word insert_field(Word field, Word into, Word position, Word length) {
  if ((position & 0xff) >= 64) return into;
  const Word mask = low_bits(length & 0xff) << (position & 0xff);
  return (into & ~mask) | ((field << (position & 0xff)) & mask);
}

Word permute_bytes(Word a, Word b, Word selectors) {
  const Word bytes = (b << 32) | u32.read(a);
  Word result = 0;
  for (int place = 0; place < 4; ++place) {
    const Word selector = selectors >> (4 * place);
    const Word byte = (bytes >> (8 * (selector & 7))) & 0xff;
    const bool spreads_sign = (selector & 8) != 0;
    result |= (spreads_sign ? (byte >> 7) * 0xff : byte) << (8 * place);
  }
  return result;
}

Action decode_funnel_shift(Statement& statement) {
  const bool is_left = statement.take("l");
  const bool wraps = statement.take("wrap");
  if ((!is_left && !statement.take("r")) || (!wraps && !statement.take("clamp"))) return {};
  return threadwise(statement, [=](Word low, Word high, Word c) {
    const Word count = wraps ? c & 31 : std::min<Word>(u32.read(c), 32);
    const Word both = (high << 32) | u32.read(low);
    return is_left ? (both << count) >> 32 : both >> count;
  });
}

}  // namespace

int take_comparison(Statement& statement) {
  static const std::map<std::string_view, int> comparisons = {{"eq", same},  {"ne", below | above},
                                                              {"lt", below}, {"le", below | same},
                                                              {"gt", above}, {"ge", above | same}};
  if (statement.take("nan")) return unordered;
  if (statement.take("num")) return below | same | above;
  for (const auto& [name, outcomes] : comparisons) {
    if (statement.take(name)) return outcomes;
    if (statement.take(std::string(name) + 'u')) return outcomes | unordered;
  }
  return 0;
}

Action decode_integer(Statement& statement) {
  const std::string_view opcode = statement.opcode;
  const Type type = statement.types.front();
  const auto as = [&](auto function) { return threadwise(statement, function); };
  if (type.is_float()) return {};
  if (opcode == "add") return as([](Word a, Word b) { return a + b; });
  if (opcode == "sub") return as([](Word a, Word b) { return a - b; });
  if (opcode == "neg") return as([](Word a) { return -a; });
  if (opcode == "abs") return as([=](Word a) { return number(type, a) < 0 ? -a : a; });
  if (opcode == "mul" || opcode == "mad") return decode_multiply(statement, type);
  if (opcode == "div") return as([=](Word a, Word b) { return number(type, a) / divisor(type, b); });
  if (opcode == "rem") return as([=](Word a, Word b) { return number(type, a) % divisor(type, b); });
  if (opcode == "min") return as([=](Word a, Word b) { return number(type, a) < number(type, b) ? a : b; });
  if (opcode == "max") return as([=](Word a, Word b) { return number(type, a) > number(type, b) ? a : b; });
  if (opcode == "and") return as([](Word a, Word b) { return a & b; });
  if (opcode == "or") return as([](Word a, Word b) { return a | b; });
  if (opcode == "xor") return as([](Word a, Word b) { return a ^ b; });
  if (opcode == "not") return as([](Word a) { return ~a; });
  if (opcode == "shl") return as([](Word a, Word b) { return u32.read(b) >= 64 ? 0 : a << u32.read(b); });
  if (opcode == "shr") return as([=](Word a, Word b) { return shift_right(type, a, u32.read(b)); });
  if (opcode == "shf") return decode_funnel_shift(statement);
  if (opcode == "bfe") return as([=](Word a, Word b, Word c) { return extract_field(type, a, b, c); });
  if (opcode == "bfi") return as(insert_field);
  if (opcode == "prmt") return as(permute_bytes);
  if (opcode == "cvt" && !statement.types.back().is_float()) {
    return as([=, source = statement.types.back()](Word a) { return type.read(source.read(a)); });
  }
  if (opcode != "setp") return {};
  return as([=, outcomes = take_comparison(statement)](Word a, Word b) {
    return holds(outcomes, number(type, a), number(type, b));
  });
}

}  // namespace frit::simulator
