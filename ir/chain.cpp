#include "ir/chain.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace frit::ir {

Chain::Chain(const Kernel& kernel) : varies(varying_axes(kernel)), column_axis(kernel.outer_rank) {
  Values roots;
  for (ValueId id = 0; id < kernel.value_count(); ++id) {
    const Instruction& fold = kernel.code[id];
    if (!fold.reduces()) continue;
    if (has_bit(fold.columns, column_axis)) {
      producers.push_back(id);
      if (fold.rows != 0) row_axis = last_bit(fold.rows);
      continue;
    }
    carried.push_back(id);
    (fold.step == Step::dot ? consumers : statistics).push_back(id);
    roots.push_back(fold.step == Step::dot ? fold.inputs[0] : id);
    roots.push_back(fold.inputs[Instruction::decay]);
  }
  body = slice(kernel, roots, producers);

  const auto add_ending = [&](ValueId consumer, AxisMask inner_axes) {
    Values stores = stores_of(kernel);
    std::erase_if(stores, [&](ValueId id) { return (varies[id] & kernel.inner_axes()) != inner_axes; });
    if (!stores.empty()) endings.push_back({consumer, std::move(stores)});
  };
  for (const ValueId id : consumers) add_ending(id, varies[id] & kernel.inner_axes());
  add_ending(no_value, 0);
}

}  // namespace frit::ir
