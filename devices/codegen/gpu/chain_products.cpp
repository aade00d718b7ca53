#include "devices/codegen/gpu/chain_products.h"

#include <algorithm>
#include <ranges>

namespace frit::codegen::gpu {
namespace {

using ir::ValueId;

constexpr int side = ChainDesign::side;
/// A square of halves, whichever way it lies.
constexpr int piece_bytes = PanelLayout{side, side, DType::f16, false}.bytes();

/// The left inputs of all producers, and two pieces of right ones.
int bytes_for_warps(const ir::Chain& chain, int pieces) {
  return ((static_cast<int>(chain.producers.size()) * pieces) + 2) * piece_bytes;
}

Blocking blocking_for(const ir::Kernel& kernel, const ir::Chain& chain, int pieces, const Dialect& dialect) {
  const ir::Instruction& first = kernel.code[chain.producers.front()];
  if (chain.row_axis == ir::Chain::no_axis) return {nullptr, first.dtype, {1, side}, 1, dialect.warp_width()};
  const ir::TensorUnit* unit = ir::find_unit(dialect.set.tensor_units, kernel, first);
  const auto takes = [&](ValueId dot) {
    return ir::find_unit(dialect.set.tensor_units, kernel, kernel.code[dot]) == unit;
  };
  if (unit != nullptr && is_half(unit->inputs[0]) && std::ranges::all_of(chain.producers, takes) &&
      std::ranges::all_of(chain.consumers, takes) &&
      bytes_for_warps(chain, pieces) <= max_launch_shared_bytes) {
    return {unit, first.dtype, {side, side}, side / ir::TensorUnit::rows, 1};
  }
  const ir::MatrixUnit& tile = *ir::find_unit(dialect.set.matrix_units, first.dtype);
  return {nullptr, first.dtype, {side, side}, side / tile.rows, side / tile.columns};
}

class Products : public ChainProducts {
 public:
  Products(const Locator& locator, const Worker& worker, const ChainDesign& design, const Panel::Origin& rows)
      : locator_(locator), worker_(worker), design_(design), rows_(rows) {}

 protected:
  std::function<void()> start(const Panel& panel, Value across, Value deep, Pointer memory) const {
    return panel.start(locator_, worker_, {rows_.batches, across, deep}, {memory, panel.layout()});
  }
  void barrier() const { worker_.dialect.barrier(builder_); }
  Value extent_of(ir::AxisMask axes) const { return locator_.count_units(Axes::of(axes)); }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): for the two classes below
  const Locator& locator_;
  const Worker& worker_;
  const ChainDesign& design_;
  Panel::Origin rows_;
  const ir::Kernel& kernel_ = locator_.kernel();
  Builder& builder_ = locator_.builder();
  // NOLINTEND(*-non-private-member-variables-in-classes)
};

/// Both inputs come a thin panel at a time. A consumer's left one is the whole tile, in shared memory too.
class ByThreads final : public Products {
 public:
  using Products::Products;

  void produce(ValueId dot, Columns columns, const Sums& sums) const override {
    for_each_panel(extent_of(kernel_.code[dot].folded), [&](Value deep) {
      start(design_.left.at(dot), rows_.across, deep, left_.first)();
      start(design_.right.at(dot), columns.first, deep, right_.first)();
      barrier();
      sums.add_products(left_, right_);
    });
  }

  void consume(ValueId dot, Columns columns, const Element& element,
               std::span<const Sums> sums) const override {
    barrier();
    const Pointer own = left_.at(worker_.rows.first, worker_.columns.first);
    for (int row = 0; row < worker_.rows.count; ++row) {
      for (int column = 0; column < worker_.columns.count; ++column) {
        (own + left_.layout.offset(worker_.rows.distance(row), worker_.columns.distance(column)))
            .store(element(row, column));
      }
    }
    const Value depth = lesser(extent_of(kernel_.code[dot].folded) - columns.first, builder_.index(side));
    for (int piece = 0; piece < design_.pieces; ++piece) {
      const Value first = builder_.index(std::int64_t{piece} * side);
      builder_.when(first < extent_of(kernel_.code[dot].columns), [&] {
        for_each_panel(depth, [&](Value deep) {
          start(design_.right.at(dot), first, columns.first + deep, right_.first)();
          barrier();
          sums[piece].add_products({left_.at(deep.like(0), deep), left_.layout}, right_);
        });
      });
    }
  }

 private:
  void for_each_panel(Value depth, const std::function<void(Value)>& visit) const {
    builder_.loop(builder_.index(0), depth, builder_.index(right_.layout.depth), [&](Value deep) {
      barrier();
      visit(deep);
    });
  }

  Lines allocate(const PanelLayout& layout) const {
    return {builder_.shared_array(layout.dtype, layout.bytes() / size_of(layout.dtype)), layout};
  }

  Lines left_ = allocate(design_.blocking.layout(0, side, false));
  Lines right_ = allocate(design_.right.begin()->second.layout());
};

/// The producers' left inputs stay in shared memory, and the consumers' in registers. The pieces of the right
/// ones take turns in two buffers, so that one is loading while the other is multiplied, from tile to tile
/// too.
class ByWarps final : public Products {
 public:
  using Products::Products;

  void begin(Value first_column) const override {
    for (const auto& [dot, panel] : design_.left) {
      for (int piece = 0; piece < design_.pieces; ++piece)
        start(panel, rows_.across, first_of(piece), resident(dot, piece).first)();
    }
    start_right(design_.chain.producers.front(), 0, first_column)();
    cores_.commit(builder_);
  }

  void end() const override { cores_.await(builder_, 0); }

  void produce(ValueId dot, Columns columns, const Sums& sums) const override {
    for_each_piece(dot, columns,
                   [&](int piece, const Lines& right) { sums.add_products(resident(dot, piece), right); });
  }

  void consume(ValueId dot, Columns columns, const Element& element,
               std::span<const Sums> sums) const override {
    const Sums::Packed left = Sums::pack(worker_, element);
    for_each_piece(dot, columns,
                   [&](int piece, const Lines& right) { sums[piece].add_products(left, right); });
  }

 private:
  Value first_of(int piece) const { return builder_.index(std::int64_t{piece} * side); }

  Lines resident(ValueId dot, int piece) const {
    const auto panel = design_.left.find(dot);
    const std::int64_t number = (std::distance(design_.left.begin(), panel) * design_.pieces) + piece;
    return {memory_ + ((2 + number) * piece_bytes), panel->second.layout()};
  }

  std::function<void()> start_right(ValueId dot, int piece, Value column) const {
    const Pointer buffer = memory_ + filling_.get();
    return design_.left.contains(dot) ? start(design_.right.at(dot), column, first_of(piece), buffer)
                                      : start(design_.right.at(dot), first_of(piece), column, buffer);
  }

  std::function<void()> start_after(ValueId dot, int piece, Columns columns) const {
    if (piece + 1 < design_.pieces) return start_right(dot, piece + 1, columns.first);
    ir::Values order = design_.chain.producers;
    order.insert(order.end(), design_.chain.consumers.begin(), design_.chain.consumers.end());
    return dot == order.back() ? start_right(order.front(), 0, columns.next)
                               : start_right(*std::next(std::ranges::find(order, dot)), 0, columns.first);
  }

  void for_each_piece(ValueId dot, Columns columns,
                      const std::function<void(int, const Lines&)>& multiply) const {
    for (int piece = 0; piece < design_.pieces; ++piece) {
      cores_.await(builder_, 0);
      barrier();
      const Lines right = {memory_ + filling_.get(), design_.right.at(dot).layout()};
      filling_.set(piece_bytes - filling_.get());
      const std::function<void()> fill = start_after(dot, piece, columns);
      cores_.commit(builder_);
      multiply(piece, right);
      fill();
    }
  }

  const TensorCores& cores_ = *worker_.dialect.tensor_cores;
  Pointer memory_ = cores_.launch_memory(builder_);
  Variable filling_{worker_.thread.like(0)};  ///< Where the buffer that was started last begins.
};

}  // namespace

ChainDesign::ChainDesign(const ir::Kernel& kernel, const Dialect& dialect, bool is_wide)
    : chain(kernel),
      pieces(kernel.width_bound / side),
      blocking(blocking_for(kernel, chain, pieces, dialect)) {
  const bool is_by_warps = blocking.unit != nullptr;
  const int depth = is_by_warps ? side : 64 / size_of(blocking.dtype);
  const auto add = [&](std::map<ValueId, Panel>& panels, ValueId dot, int input) {
    panels.try_emplace(dot, kernel, dialect, blocking, dot, input, depth, is_wide && is_by_warps);
  };
  for (const ValueId dot : chain.producers) {
    add(left, dot, 0);
    add(right, dot, 1);
  }
  for (const ValueId dot : chain.consumers) add(right, dot, 1);
}

bool ChainDesign::is_wide() const {
  return std::ranges::any_of(left | std::views::values, &Panel::is_wide) ||
         std::ranges::any_of(right | std::views::values, &Panel::is_wide);
}

bool ChainDesign::fits(std::span<const ir::Word> arguments) const {
  const auto does = [&](const auto& each) { return each.second.fits(arguments); };
  return std::ranges::all_of(left, does) && std::ranges::all_of(right, does);
}

int ChainDesign::shared_bytes() const {
  return blocking.unit != nullptr ? bytes_for_warps(chain, pieces) : 0;
}

std::unique_ptr<ChainProducts> ChainProducts::of(const Locator& locator, const Worker& worker,
                                                 const ChainDesign& design, const Panel::Origin& rows) {
  if (design.blocking.unit != nullptr) return std::make_unique<ByWarps>(locator, worker, design, rows);
  return std::make_unique<ByThreads>(locator, worker, design, rows);
}

}  // namespace frit::codegen::gpu
