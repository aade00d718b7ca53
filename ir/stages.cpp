#include "ir/stages.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace frit::ir {
namespace {

/// For each value, how many passes must finish before it can be read.
std::vector<int> passes_needed(const Kernel& kernel) {
  std::vector<int> depths;
  for (const Instruction& instruction : kernel.code) {
    int depth = 0;
    for (const ValueId input : instruction.inputs) {
      if (input != no_value) depth = std::max(depth, depths[input]);
    }
    depths.push_back(depth + (instruction.reduces() ? 1 : 0));
  }
  return depths;
}

class StageOrder {
 public:
  StageOrder(const Kernel& kernel, bool keep_rows)
      : kernel_(kernel),
        keep_rows_(keep_rows),
        depths_(passes_needed(kernel)),
        first_pass_(kernel.code.size(), -1) {
    stages_.varies = varying_axes(kernel);
  }

  Stages run() && {
    int pass_count = 0;
    for (ValueId id = 0; id < kernel_.value_count(); ++id) {
      pass_count = std::max(pass_count, depths_[id] + (is_store(id) && is_inner(id) ? 1 : 0));
    }
    stages_.passes.resize(pass_count);
    for (int pass = 0; pass < pass_count; ++pass) fill_pass(pass, pass == pass_count - 1);

    for (ValueId id = 0; id < kernel_.value_count(); ++id) {
      if (is_inner(id) || is_store(id) || kernel_.code[id].reduces()) continue;
      (depths_[id] < pass_count ? stages_.passes[depths_[id]].outer : stages_.finish).push_back(id);
    }
    for (ValueId id = 0; id < kernel_.value_count(); ++id) {
      if (is_store(id) && !is_inner(id)) stages_.finish.push_back(id);
    }
    return std::move(stages_);
  }

 private:
  bool is_store(ValueId id) const { return kernel_.code[id].step == Step::store; }
  bool is_inner(ValueId id) const { return (stages_.varies[id] & kernel_.inner_axes()) != 0; }

  bool is_kept(ValueId id) const {
    return keep_rows_ && first_pass_[id] >= 0 && kernel_.code[id].step == Step::compute &&
           has_bit(stages_.varies[id], kernel_.rank() - 1);
  }

  // Inner stores all wait for the last pass, so that no stage loads what an earlier one overwrote.
  void fill_pass(int pass, bool is_last) {
    std::vector<bool> needed(kernel_.code.size());
    std::vector<ValueId>& inner = stages_.passes[pass].inner;
    for (auto id = static_cast<ValueId>(kernel_.value_count() - 1); id >= 0; --id) {
      const bool is_root =
          kernel_.code[id].reduces() ? depths_[id] == pass + 1 : is_last && is_store(id) && is_inner(id);
      if (!is_root && !(needed[id] && is_inner(id))) continue;
      if (is_kept(id)) {
        std::vector<ValueId>& kept = stages_.passes[first_pass_[id]].kept;
        if (std::ranges::find(kept, id) == kept.end()) kept.push_back(id);
        continue;
      }
      inner.push_back(id);
      first_pass_[id] = pass;
      for (const ValueId input : kernel_.code[id].inputs) {
        if (input != no_value) needed[input] = true;
      }
    }
    std::ranges::reverse(inner);
    std::ranges::stable_partition(inner, [&](ValueId id) { return !is_store(id); });
  }

  const Kernel& kernel_;
  bool keep_rows_;
  std::vector<int> depths_;
  std::vector<int> first_pass_;
  Stages stages_;
};

}  // namespace

Stages order_stages(const Kernel& kernel, bool keep_rows) { return StageOrder(kernel, keep_rows).run(); }

}  // namespace frit::ir
