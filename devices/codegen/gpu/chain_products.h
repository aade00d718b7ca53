#pragma once

#include <map>
#include <memory>

#include "devices/codegen/gpu/panel.h"
#include "ir/chain.h"

namespace frit::codegen::gpu {

/// The sizes of one entry point of a chain. It refers to the kernel.
struct ChainDesign {
  /// Of a tile, and of the pieces that widths and depths are cut into.
  static constexpr int side = ir::Chain::least_tile;

  ChainDesign(const ir::Kernel& kernel, const Dialect& dialect, bool is_wide);

  bool is_wide() const;
  bool fits(std::span<const ir::Word> arguments) const;
  /// What a launch provides. Only tensor cores need any.
  int shared_bytes() const;

  ir::Chain chain;
  int pieces;
  Blocking blocking;
  std::map<ir::ValueId, Panel> left;   ///< Of each producer.
  std::map<ir::ValueId, Panel> right;  ///< Of each producer and consumer.
};

/// The products of a chain, for one thread. For each tile it is asked for all producers in order, and then
/// for all consumers.
class ChainProducts {
 public:
  /// The first column of a tile, and of the one that will follow it.
  struct Columns {
    Value first;
    Value next;
  };
  using Element = std::function<Value(int row, int column)>;

  /// `rows` has no depth. It refers to the other arguments.
  static std::unique_ptr<ChainProducts> of(const Locator& locator, const Worker& worker,
                                           const ChainDesign& design, const Panel::Origin& rows);
  virtual ~ChainProducts() = default;

  /// Before the first tile, and after the last.
  virtual void begin(Value /*first_column*/) const {}
  virtual void end() const {}

  virtual void produce(ir::ValueId dot, Columns columns, const Sums& sums) const = 0;
  /// Adds the product of the thread's elements of the tile, to the sums of each piece of the width.
  virtual void consume(ir::ValueId dot, Columns columns, const Element& element,
                       std::span<const Sums> sums) const = 0;
};

}  // namespace frit::codegen::gpu
