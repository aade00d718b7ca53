// A chain whose consumers fold both the columns and the rows has no parallel axis in its plane. Where one
// thread may take a whole plane, the rows become an inner axis. Elsewhere the consumers of the rows get a
// kernel of their own, which computes the plane again, the other way round.

#include <algorithm>

#include "fusion/lower/lower.h"
#include "ir/chain.h"
#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

void drop_unused_axes(Draft& chain) {
  AxisMask used = chain.space.outer();
  for (const ir::Instruction& fold : chain.kernel.code) used |= fold.folded | fold.columns;
  chain.select(list_axes(used));
  if (chain.space.outer() == 0 && ir::Chain(chain.kernel).row_axis == ir::Chain::no_axis) {
    chain.space.append(1, false, chain.affines());
    chain.select(AxisList{chain.space.rank() - 1} + list_axes(chain.space.inner));
  }
  chain.seal();
}

}  // namespace

std::vector<Draft> arrange_chain(Draft chain, const ir::Target& target) {
  chain.seal();
  const ir::Chain parts(chain.kernel);
  const auto is_along_columns = [&](ir::ValueId id) { return has_bit(parts.varies[id], parts.column_axis); };
  if (std::ranges::none_of(parts.consumers, is_along_columns)) {
    drop_unused_axes(chain);
    return {std::move(chain)};
  }

  const AxisMask row = 1U << parts.row_axis;
  const AxisMask column = 1U << parts.column_axis;
  const AxisList columns_first = list_axes(low_bits(parts.row_axis)) +
                                 AxisList{parts.column_axis, parts.row_axis} +
                                 list_axes(chain.space.inner & ~column);
  if (target.folds_both_ways) {
    chain.space.inner |= row;
    chain.select(columns_first);
    chain.seal();
    return {std::move(chain)};
  }

  ir::Values stores = ir::stores_of(chain.kernel);
  const auto of_rows = std::ranges::stable_partition(stores, is_along_columns);
  Draft turned = chain;
  for (const ir::ValueId id : parts.producers) {
    ir::Instruction& dot = turned.kernel.code[id];
    std::swap(dot.inputs[0], dot.inputs[1]);
    std::swap(dot.rows, dot.columns);
  }
  turned.keep_stores({stores.begin(), of_rows.begin()});
  turned.space.inner ^= row | column;
  turned.select(columns_first);
  drop_unused_axes(turned);
  chain.keep_stores(of_rows);
  chain.reason = "the next kernel folds the same plane along its rows";
  drop_unused_axes(chain);
  return {std::move(chain), std::move(turned)};
}

}  // namespace frit::fusion
