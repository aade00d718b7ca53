#include "fusion/size.h"

#include <algorithm>

#include "support/hash.h"

namespace frit::fusion {
namespace {

using Operation = SizeProgram::Operation;

/// Defined for all operands, since a program is also evaluated on inputs that it turns out not to fit. A
/// condition gives 1 if it holds.
std::int64_t apply(Operation operation, std::int64_t a, std::int64_t b) {
  const auto wrapping_a = static_cast<std::uint64_t>(a);
  switch (operation) {
    case Operation::add: return static_cast<std::int64_t>(wrapping_a + b);
    case Operation::subtract: return static_cast<std::int64_t>(wrapping_a - b);
    case Operation::multiply: return static_cast<std::int64_t>(wrapping_a * b);
    case Operation::divide: return b > 0 ? a / b : 0;
    case Operation::minimum: return std::min(a, b);
    case Operation::maximum: return std::max(a, b);
    case Operation::require_equal: return a == b ? 1 : 0;
    case Operation::require_unequal: return a != b ? 1 : 0;
    case Operation::require_less: return a < b ? 1 : 0;
    default: return a >= b ? 1 : 0;
  }
}

}  // namespace

bool SizeProgram::evaluate(std::span<const std::int64_t> inputs, std::vector<std::int64_t>& registers) const {
  registers.resize(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    if (step.operation <= Operation::input) {
      registers[i] = step.operation == Operation::input ? inputs[step.left] : step.left;
      continue;
    }
    registers[i] = apply(step.operation, registers[step.left], registers[step.right]);
    if (step.operation >= Operation::require_equal && registers[i] == 0) return false;
  }
  return std::ranges::all_of(bindings,
                             [&](Binding bound) { return inputs[bound.input] == registers[bound.expected]; });
}

Size Size::record(Operation operation, Size a, Size b, std::int64_t value) {
  const Symbol* symbol = a.symbol_ != nullptr ? a.symbol_ : b.symbol_;
  if (symbol == nullptr) return value;
  SizeRecorder& recorder = *symbol->recorder;
  return {value, recorder.intern({recorder.place_of(a), recorder.place_of(b), operation})};
}

Size operator+(Size a, Size b) {
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  return Size::record(Operation::add, a, b, apply(Operation::add, a.value_, b.value_));
}

Size operator-(Size a, Size b) {
  if (b.is(0)) return a;
  if (a.is_same_symbol(b)) return 0;
  return Size::record(Operation::subtract, a, b, apply(Operation::subtract, a.value_, b.value_));
}

Size operator*(Size a, Size b) {
  if (a.is(0) || b.is(1)) return a;
  if (b.is(0) || a.is(1)) return b;
  return Size::record(Operation::multiply, a, b, apply(Operation::multiply, a.value_, b.value_));
}

Size operator/(Size a, Size b) {
  if (a.is(0) || b.is(1)) return a;
  if (a.is_same_symbol(b)) return 1;
  return Size::record(Operation::divide, a, b, apply(Operation::divide, a.value_, b.value_));
}

Size min(Size a, Size b) { return Size::record(Operation::minimum, a, b, std::min(a.value_, b.value_)); }
Size max(Size a, Size b) { return Size::record(Operation::maximum, a, b, std::max(a.value_, b.value_)); }

bool operator==(Size a, Size b) {
  const bool holds = a.value_ == b.value_;
  if (!a.is_same_symbol(b)) {
    Size::record(holds ? Operation::require_equal : Operation::require_unequal, a, b, 1);
  }
  return holds;
}

bool operator<(Size a, Size b) {
  const bool holds = a.value_ < b.value_;
  if (!a.is_same_symbol(b)) {
    Size::record(holds ? Operation::require_less : Operation::require_not_less, a, b, 1);
  }
  return holds;
}

SizeRecorder::SizeRecorder(std::span<const std::int64_t> inputs)
    : inputs_(inputs), is_bound_(inputs.size()) {}

Size SizeRecorder::input(std::uint32_t index) {
  const auto [entry, is_new] = inputs_by_value_.try_emplace(inputs_[index]);
  if (is_new) {
    entry->second = Size(inputs_[index], intern({index, 0, Operation::input}));
  } else if (!is_bound_[index]) {
    program_.bindings.push_back({index, place_of(entry->second)});
  }
  is_bound_[index] = true;
  return entry->second;
}

Register SizeRecorder::place_of(Size size) {
  return (size.symbol_ != nullptr ? size.symbol_ : intern({size.value_, 0, Operation::constant}))->place;
}

const Size::Symbol*& SizeRecorder::entry_for(const SizeProgram::Step& step) {
  const std::uint64_t hash =
      mix(mix(static_cast<std::uint64_t>(step.operation) << 56, step.left), step.right);
  for (std::size_t place = hash;; ++place) {
    const Size::Symbol*& entry = table_[place & (table_.size() - 1)];
    if (entry == nullptr || program_.steps[entry->place] == step) return entry;
  }
}

const Size::Symbol* SizeRecorder::intern(const SizeProgram::Step& step) {
  const Size::Symbol*& entry = entry_for(step);
  if (entry != nullptr) return entry;
  entry = &symbols_.emplace_back(Size::Symbol{this, static_cast<Register>(program_.steps.size())});
  program_.steps.push_back(step);
  if (2 * symbols_.size() > table_.size()) {
    table_.assign(4 * table_.size(), nullptr);
    for (const Size::Symbol& symbol : symbols_) entry_for(program_.steps[symbol.place]) = &symbol;
  }
  return &symbols_.back();
}

}  // namespace frit::fusion
