// Finds the points of a chain's plane that add nothing to any fold, whatever its products give: those where a
// mask makes the score -inf, or the weight 0. The planner never sees a scalar or a mask's contents, so the
// answer is code that the kernel runs on each tile. It serves causal masks, sliding windows and padding
// alike, from positions or from memory.
//
// A NaN or an infinity that only a hidden point meets may so stay out of a result.

#include <algorithm>
#include <limits>
#include <map>

#include "fusion/lower/lower.h"
#include "ir/chain.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

using ir::no_value;
using ir::Step;
using ir::ValueId;

/// Of the code that a tile is tested with, for each value that it looks at.
constexpr int max_test_cost = 24;

/// Writes booleans that are true only where a value is known. `no_value` stands for nowhere.
class Prover {
 public:
  explicit Prover(Draft& draft) : draft_(draft), code_(draft.kernel.code) {}

  ValueId is_zero(ValueId id) { return proof(id, 0); }
  ValueId is_hidden(ValueId id) { return proof(id, hidden); }

  ValueId both(ValueId a, ValueId b) {
    if (a == no_value || b == no_value) return no_value;
    return a == b ? a : draft_.compute(OpCode::bit_and, a, b);
  }

 private:
  static constexpr double hidden = -std::numeric_limits<double>::infinity();

  ValueId either(ValueId a, ValueId b) {
    return a == no_value || b == no_value ? std::max(a, b) : draft_.compute(OpCode::bit_or, a, b);
  }

  /// Whether a test may compute it.
  bool is_at_hand(ValueId id) const {
    const ir::Values needed = ir::slice(draft_.kernel, {&id, 1});
    return std::ranges::none_of(needed, [&](ValueId each) { return code_[each].reduces(); }) &&
           ir::cost_of(draft_.kernel, needed) <= max_test_cost;
  }

  ValueId compare(ValueId id, OpCode op, double number) {
    return is_at_hand(id) ? draft_.compute(op, draft_.constant(code_[id].dtype, number), id) : no_value;
  }

  ValueId proof(ValueId id, double wanted) {
    const auto [known, is_new] = proofs_.try_emplace({id, wanted}, no_value);
    if (!is_new || !is_float(code_[id].dtype)) return known->second;
    if (is_at_hand(id)) return known->second = compare(id, OpCode::equal, wanted);
    if (code_[id].step != Step::compute && code_[id].step != Step::weight) return no_value;
    const auto [a, b, c] = code_[id].inputs;
    if (code_[id].op == OpCode::cast) return known->second = proof(a, wanted);
    if (code_[id].op == OpCode::where && is_at_hand(a)) {
      const ValueId if_true = both(a, proof(b, wanted));
      return known->second = either(if_true, both(draft_.compute(OpCode::bit_not, a), proof(c, wanted)));
    }
    return known->second = wanted == 0 ? zero_result(code_[id].op, a, b) : hidden_result(code_[id].op, a, b);
  }

  ValueId zero_result(OpCode op, ValueId a, ValueId b) {
    if (op == OpCode::exp) return is_hidden(a);
    if (op != OpCode::multiply && op != OpCode::divide) return no_value;
    // A mask on the scores hides more than one on the weights, as dropout's is.
    if (op == OpCode::multiply && is_at_hand(a)) std::swap(a, b);
    const ValueId of_first = is_zero(a);
    return of_first != no_value || op == OpCode::divide ? of_first : is_zero(b);
  }

  ValueId hidden_result(OpCode op, ValueId a, ValueId b) {
    if (op == OpCode::multiply && is_at_hand(a)) std::swap(a, b);
    if (op != OpCode::add && op != OpCode::subtract && op != OpCode::multiply && op != OpCode::divide)
      return no_value;
    const ValueId of_first = is_hidden(a);
    if (op == OpCode::add) return either(of_first, is_hidden(b));
    if (op != OpCode::subtract) return both(of_first, compare(b, OpCode::less, 0));
    // What is not at hand is the running peak, which is never -inf.
    return is_peak(b) ? of_first : both(of_first, compare(b, OpCode::less, hidden));
  }

  bool is_peak(ValueId id) const {
    return code_[id].op == OpCode::maximum && code_[code_[id].inputs[0]].step == Step::running;
  }

  Draft& draft_;
  std::vector<ir::Instruction> code_;  ///< As it was before the proofs.
  std::map<std::pair<ValueId, double>, ValueId> proofs_;
};

}  // namespace

void mark_visible_tiles(Draft& chain) {
  chain.prune();
  // Every index is checked, whichever results are used.
  if (std::ranges::count(chain.kernel.code, Step::check, &ir::Instruction::step) > 0) return;
  chain.seal();
  const ir::Chain parts(chain.kernel);
  Prover prover(chain);
  std::optional<ValueId> is_idle;
  for (const ValueId id : parts.carried) {
    const ir::Instruction fold = chain.kernel.code[id];
    const ValueId own =
        fold.op == OpCode::maximum ? prover.is_hidden(fold.inputs[0]) : prover.is_zero(fold.inputs[0]);
    is_idle = prover.both(is_idle.value_or(own), own);
  }
  chain.seal();
  const ValueId idle = is_idle.value_or(no_value);
  if (idle != no_value && has_bit(ir::varying_axes(chain.kernel)[idle], parts.column_axis)) {
    chain.kernel.loop.visible = chain.compute(OpCode::bit_not, idle);
  }
  chain.prune();
}

}  // namespace frit::fusion
