#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

// How one plan serves many shapes. The planner works on the window's actual integers, but each is a `Size`
// that remembers where it came from. Arithmetic on sizes records a formula, and every comparison records a
// condition. If the conditions hold for other integers, the planner would have taken every decision the same
// way, and the formulas give the new kernel arguments. So the planner needs no algebra, and cannot forget a
// condition.

namespace frit::fusion {

/// An index into the registers of a `SizeProgram`.
using Register = std::int32_t;

/// The formulas and conditions that a plan rests on, as straight-line code.
struct SizeProgram {
  // clang-format off
  enum class Operation : std::uint8_t {
    constant, input, add, subtract, multiply, divide, minimum, maximum,
    require_equal, require_unequal, require_less, require_not_less,
  };
  // clang-format on

  /// Step `i` writes register `i`. Its operands are registers, but for a constant's value or an input's
  /// index.
  struct Step {
    std::int64_t left = 0;
    Register right = 0;
    Operation operation = Operation::constant;

    friend bool operator==(const Step&, const Step&) = default;
  };

  /// An input that must have the value of a register.
  struct Binding {
    std::uint32_t input;
    Register expected;
  };

  /// Fills the registers, and returns whether all conditions hold.
  bool evaluate(std::span<const std::int64_t> inputs, std::vector<std::int64_t>& registers) const;

  std::vector<Step> steps;
  std::vector<Binding> bindings;
};

class SizeRecorder;

class Size {
 public:
  Size(std::int64_t constant = 0) : value_(constant) {}

  friend Size operator+(Size a, Size b);
  friend Size operator-(Size a, Size b);
  friend Size operator*(Size a, Size b);
  friend Size operator/(Size a, Size b);
  friend Size min(Size a, Size b);
  friend Size max(Size a, Size b);
  friend bool operator==(Size a, Size b);
  friend bool operator<(Size a, Size b);

  /// For choices that only save memory: where these are false they record nothing, so the plan stays valid if
  /// they become true.
  friend bool known_equal(Size a, Size b) { return a.value_ == b.value_ && a == b; }
  friend bool known_at_most(Size a, Size b) { return a.value_ <= b.value_ && !(b < a); }

  /// The value in the window that is being planned. No condition covers it, so it may only rank equally valid
  /// choices.
  std::int64_t hint() const { return value_; }

 private:
  friend class SizeRecorder;

  struct Symbol {
    SizeRecorder* recorder;
    Register place;
  };

  Size(std::int64_t value, const Symbol* symbol) : value_(value), symbol_(symbol) {}

  bool is(std::int64_t constant) const { return symbol_ == nullptr && value_ == constant; }
  bool is_same_symbol(Size other) const { return symbol_ != nullptr && symbol_ == other.symbol_; }
  static Size record(SizeProgram::Operation operation, Size a, Size b, std::int64_t value);

  std::int64_t value_;
  const Symbol* symbol_ = nullptr;  ///< Null for a constant.
};

inline Size operator%(Size a, Size b) { return a - (a / b * b); }
inline bool operator>(Size a, Size b) { return b < a; }
inline bool operator<=(Size a, Size b) { return !(b < a); }
inline bool operator>=(Size a, Size b) { return !(a < b); }
inline Size abs(Size a) { return a < 0 ? 0 - a : a; }
inline Size ceil_divide(Size a, Size b) { return (a + b - 1) / b; }

/// Makes the sizes of one planning run, and outlives them.
class SizeRecorder {
 public:
  explicit SizeRecorder(std::span<const std::int64_t> inputs);
  SizeRecorder(const SizeRecorder&) = delete;
  SizeRecorder& operator=(const SizeRecorder&) = delete;

  /// Inputs with one value share a symbol, and 0 and 1 are constants, which settles most comparisons at once.
  Size input(std::uint32_t index);

  Register place_of(Size size);
  SizeProgram finish() { return std::move(program_); }

 private:
  friend class Size;

  const Size::Symbol* intern(const SizeProgram::Step& step);
  const Size::Symbol*& entry_for(const SizeProgram::Step& step);

  std::span<const std::int64_t> inputs_;
  std::vector<bool> is_bound_;
  SizeProgram program_;
  std::deque<Size::Symbol> symbols_;
  /// By their steps. It is probed linearly, since every operation on sizes comes here.
  std::vector<const Size::Symbol*> table_ = std::vector<const Size::Symbol*>(256);
  std::unordered_map<std::int64_t, Size> inputs_by_value_ = {{0, 0}, {1, 1}};
};

}  // namespace frit::fusion
