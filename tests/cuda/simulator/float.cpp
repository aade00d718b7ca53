// Floating-point instructions. Only the correctly rounded forms are known: an approximation, a flush to zero,
// or an `add` or `mul` without `.rn`, which the assembler may fuse, would change results on a real device.

#include <cmath>

#include "ir/bits.h"
#include "tests/cuda/simulator/statement.h"

namespace frit::simulator {
namespace {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
T as_float(Word word) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(word));
}

// The device keeps the payload of an f64 NaN, and has a single f32 NaN.
Word as_word(double value) { return std::bit_cast<Word>(value); }
Word as_word(float value) { return std::isnan(value) ? 0x7fffffff : std::bit_cast<std::uint32_t>(value); }

template <class T>
T extreme(T a, T b, bool is_min, bool keeps_nan) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == keeps_nan ? a : b;
  const bool is_a_less = a < b || (a == b && std::signbit(a));
  return is_a_less == is_min ? a : b;
}

template <class T>
Action decode_arithmetic(Statement& statement) {
  const std::string_view opcode = statement.opcode;
  const auto as = [&](auto function) {
    return threadwise(statement, [=](Word a, Word b, Word c) {
      return as_word(function(as_float<T>(a), as_float<T>(b), as_float<T>(c)));
    });
  };
  if (opcode == "neg") return as([](T a, T, T) { return -a; });
  if (opcode == "abs") return as([](T a, T, T) { return std::abs(a); });
  if (opcode == "min" || opcode == "max") {
    return as([is_min = opcode == "min", keeps_nan = statement.take("NaN")](T a, T b, T) {
      return extreme(a, b, is_min, keeps_nan);
    });
  }
  if (opcode == "copysign") {
    return threadwise(statement, [](Word sign, Word magnitude) {
      return std::bit_cast<BitsOf<T>>(std::copysign(as_float<T>(magnitude), as_float<T>(sign)));
    });
  }
  if (opcode == "setp") {
    return threadwise(statement, [outcomes = take_comparison(statement)](Word a, Word b) {
      return holds(outcomes, as_float<T>(a), as_float<T>(b));
    });
  }
  if (!statement.take("rn")) return {};
  if (opcode == "add") return as([](T a, T b, T) { return a + b; });
  if (opcode == "sub") return as([](T a, T b, T) { return a - b; });
  if (opcode == "mul") return as([](T a, T b, T) { return a * b; });
  if (opcode == "div") return as([](T a, T b, T) { return a / b; });
  if (opcode == "rcp") return as([](T a, T, T) { return 1 / a; });
  if (opcode == "sqrt") return as([](T a, T, T) { return std::sqrt(a); });
  if (opcode == "fma") return as([](T a, T b, T c) { return std::fma(a, b, c); });
  return {};
}

double read_float(Type type, Word word) {
  if (type.bits == 16) return ir::decode(type.read(word), DType::f16).as<double>();
  return type.bits == 32 ? as_float<float>(word) : as_float<double>(word);
}

/// Rounds once, to nearest even.
template <class T>
Word write_float(Type type, T value) {
  if (type.bits == 16) return std::isnan(value) ? 0x7fff : ir::encode(value, DType::f16);
  return type.bits == 32 ? as_word(static_cast<float>(value)) : as_word(static_cast<double>(value));
}

Word saturate(Type type, Type source, double whole) {
  const Word top_bit = Word{1} << (type.bits - 1);
  if (std::isnan(whole)) return type.bits == 64 || source.bits == 64 ? top_bit : 0;
  const double limit = std::ldexp(1.0, type.is_signed() ? type.bits - 1 : type.bits);
  if (whole >= limit) return type.is_signed() ? top_bit - 1 : type.read(~Word{0});
  if (whole >= 0) return static_cast<Word>(whole);
  return type.is_signed() ? static_cast<std::int64_t>(std::max(whole, -limit)) : 0;
}

using Rounding = double (*)(double);

Rounding take_whole_rounding(Statement& statement) {
  if (statement.take("rni")) return [](double a) { return std::nearbyint(a); };
  if (statement.take("rzi")) return [](double a) { return std::trunc(a); };
  if (statement.take("rmi")) return [](double a) { return std::floor(a); };
  if (statement.take("rpi")) return [](double a) { return std::ceil(a); };
  return nullptr;
}

Action decode_conversion(Statement& statement, Type type, Type source) {
  if (const Rounding round = take_whole_rounding(statement)) {
    return threadwise(statement, [=](Word a) {
      const double whole = round(read_float(source, a));
      return type.is_float() ? write_float(type, whole) : saturate(type, source, whole);
    });
  }
  statement.take("rn");
  return threadwise(statement, [=](Word a) {
    if (source.is_float()) return write_float(type, read_float(source, a));
    if (source.is_signed()) return write_float(type, static_cast<std::int64_t>(source.read(a)));
    return write_float(type, source.read(a));
  });
}

}  // namespace

Action decode_float(Statement& statement) {
  const Type type = statement.types.front();
  const Type source = statement.types.back();
  if (!type.is_float() && !source.is_float()) return {};
  if (statement.opcode == "cvt") return decode_conversion(statement, type, source);
  if (type.bits == 16) {
    if (statement.opcode == "abs") return threadwise(statement, [](Word a) { return a & 0x7fff; });
    if (statement.opcode == "neg") return threadwise(statement, [](Word a) { return a ^ 0x8000; });
    return {};
  }
  return type.bits == 32 ? decode_arithmetic<float>(statement) : decode_arithmetic<double>(statement);
}

}  // namespace frit::simulator
