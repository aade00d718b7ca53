// A softmax needs a row's maximum before its first weight, and their sum before its first result. A chain has
// only one pass over the row. But for any shift s, however it follows from the maximum,
//
//   exp(t - s) = exp(t - peak) * exp(peak - s)
//
// and a factor that is the same along the row can wait until after a sum. So the weights are taken against
// the greatest score so far, the sums decay whenever that grows, and all factors are applied at the end. The
// peak never goes below the lowest finite number, so a row of -inf gives sums of 0, and the program's own
// shift then decides between zeros and NaN.

#include <algorithm>
#include <limits>

#include "fusion/lower/lower.h"
#include "ir/chain.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

class OnlineSoftmax {
 public:
  explicit OnlineSoftmax(Draft& draft)
      : draft_(draft), chain_(draft.kernel), old_(std::exchange(draft.kernel.code, {})) {}

  bool run() {
    for (ValueId id = 0; id < static_cast<ValueId>(old_.size()); ++id) {
      const std::optional<Term> term = rewrite(id);
      if (!term) return false;
      terms_.push_back(*term);
    }
    return true;
  }

 private:
  /// What an old value is in the new code.
  struct Term {
    enum class Kind : std::uint8_t {
      early,     ///< `value`, which needs no statistic.
      late,      ///< `value`, which is known after the loop.
      shifted,   ///< The scores minus `value`.
      weighted,  ///< `value`, which has one factor of exp(scores - peak), times `factor`.
    };

    Kind kind;
    ValueId value;
    ValueId factor = no_value;
  };
  using enum Term::Kind;

  bool is_in_plane(ValueId id) const { return has_bit(chain_.varies[id], chain_.column_axis); }
  bool is(ValueId id, Term::Kind kind) const { return id != no_value && terms_[id].kind == kind; }
  bool has_input(ValueId id, Term::Kind kind) const {
    return std::ranges::any_of(old_[id].inputs, [&](ValueId input) { return is(input, kind); });
  }

  ValueId copy(ValueId id) {
    ir::Instruction instruction = old_[id];
    for (ValueId& input : instruction.inputs) input = input == no_value ? input : terms_[input].value;
    return draft_.kernel.append(instruction);
  }

  std::optional<Term> rewrite(ValueId id) {
    if (std::ranges::find(chain_.carried, id) != chain_.carried.end()) {
      return old_[id].op == OpCode::maximum ? start(id) : sum(id);
    }
    const bool is_early = !has_input(id, late) && !has_input(id, shifted) && !has_input(id, weighted);
    if (is_early || !is_in_plane(id)) return Term{is_early ? early : late, copy(id)};

    const auto [a, b, c] = old_[id].inputs;
    switch (old_[id].op) {
      case OpCode::subtract:
        if (a != scores_ || is_in_plane(b)) break;
        return Term{shifted, terms_[b].value};
      case OpCode::exp:
        if (!is(a, shifted)) break;
        return Term{
            weighted, weights_,
            draft_.compute(OpCode::exp, draft_.compute(OpCode::subtract, final_peak_, terms_[a].value))};
      case OpCode::cast:
        if (old_[id].step != Step::compute || !is(a, weighted) || !is_float(old_[id].dtype)) break;
        return Term{weighted, copy(id), terms_[a].factor};
      case OpCode::multiply: return is(a, weighted) ? scale(id, a, b) : scale(id, b, a);
      case OpCode::divide: return scale(id, a, b);
      default: break;
    }
    return std::nullopt;
  }

  ValueId weight_of(ValueId score, ValueId peak) {
    const ValueId distance = draft_.compute(OpCode::subtract, score, peak);
    return draft_.kernel.append(
        {.step = Step::weight, .op = OpCode::exp, .dtype = dtype_, .inputs = {distance, no_value, no_value}});
  }

  std::optional<Term> start(ValueId maximum) {
    dtype_ = old_[maximum].dtype;
    const ValueId scores = old_[maximum].inputs[0];
    if (std::exchange(scores_, scores) != no_value || !is(scores, early)) return std::nullopt;
    const ValueId greatest = copy(maximum);
    const ValueId lowest =
        draft_.constant(dtype_, dtype_ == DType::f64 ? std::numeric_limits<double>::lowest()
                                                     : std::numeric_limits<float>::lowest());
    const auto peak_at = [&](Step when) {
      const ValueId then =
          draft_.kernel.append({.step = when, .dtype = dtype_, .inputs = {greatest, no_value, no_value}});
      return draft_.compute(OpCode::maximum, then, lowest);
    };
    const ValueId peak = peak_at(Step::running);
    decay_ = weight_of(peak_at(Step::previous), peak);
    weights_ = weight_of(terms_[scores].value, peak);
    final_peak_ = draft_.compute(OpCode::maximum, greatest, lowest);
    return Term{late, greatest};
  }

  /// `id` multiplies or divides `weights` by `other`.
  std::optional<Term> scale(ValueId id, ValueId weights, ValueId other) {
    if (!is(weights, weighted)) return std::nullopt;
    Term term = terms_[weights];
    if (!is_in_plane(other)) {
      term.factor = draft_.compute(old_[id].op, term.factor, draft_.cast(terms_[other].value, dtype_));
    } else if (is(other, early)) {
      term.value = copy(id);
    } else {
      return std::nullopt;
    }
    return term;
  }

  std::optional<Term> sum(ValueId id) {
    const auto [terms, matrix, decay] = old_[id].inputs;
    if (old_[id].op != OpCode::add || !is(terms, weighted) || old_[id].dtype != dtype_) return std::nullopt;
    const ValueId total = copy(id);
    draft_.kernel.code[total].inputs[ir::Instruction::decay] = decay_;
    return Term{late, draft_.compute(OpCode::multiply, total, terms_[terms].factor)};
  }

  Draft& draft_;
  ir::Chain chain_;
  std::vector<ir::Instruction> old_;
  std::vector<Term> terms_;  ///< For each old value.

  ValueId scores_ = no_value;  ///< In the old code.
  DType dtype_ = DType::f32;
  ValueId weights_ = no_value;
  ValueId decay_ = no_value;
  ValueId final_peak_ = no_value;
};

}  // namespace

bool make_softmax_online(Draft& chain) {
  chain.seal();
  return ir::Chain(chain.kernel).statistics.empty() || OnlineSoftmax(chain).run();
}

}  // namespace frit::fusion
