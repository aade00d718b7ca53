#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "devices/codegen/loaded_object.h"
#include "devices/cpu/box.h"
#include "devices/cpu/loop_nest.h"
#include "ir/kernel.h"

namespace frit::devices::cpu {

/// Values in a thread's scratch. The strides are indexed by the axes of the whole kernel.
struct Tile {
  void* data;
  Extents strides{};
};

/// A piece of a contraction or a chain, as a kernel of plain loops that runs on one box at a time: a
/// prologue, an epilogue, or what lies between two products. Its other values come from tiles, and go to
/// tiles.
class TileKernel {
 public:
  /// It ranges over those axes of `whole`, which must outlive it. The last `inner_rank` are inner.
  TileKernel(const ir::Kernel& whole, std::vector<int> axes, ir::Form form = ir::Form::map,
             int inner_rank = 0);

  /// A value of the whole kernel, with all that it needs and has no substitute for. A fold takes the inner
  /// axes, and leaves its decay out.
  ir::ValueId copy(ir::ValueId original);
  /// The same for stores, after all that any of them needs.
  void copy_stores(std::span<const ir::ValueId> stores);
  void substitute(ir::ValueId original, ir::ValueId value) { copies_[original] = value; }

  ir::ValueId append(const ir::Instruction& instruction);
  ir::ValueId compute(OpCode op, ir::ValueId a, ir::ValueId b);

  // `tile` is a place in the list that `run` gets. Its neighbours lie along `axes.back()`.
  ir::ValueId load(int tile, std::span<const int> axes, DType dtype);
  void store(int tile, std::span<const int> axes, ir::ValueId value, DType dtype);

  /// As `ir::Kernel::row_bound`.
  void bound_rows(int bound) { kernel_.row_bound = bound; }

  LoopOptions options;

  /// The scratch that `run` needs for boxes up to that size.
  std::int64_t scratch_bytes(const Box& box) const { return scratch_rows_ * row_bytes(box); }
  void run(Arguments arguments, const Box& box, std::initializer_list<Tile> tiles,
           std::byte* scratch = nullptr) const {
    run(arguments, box, std::span(tiles), scratch);
  }
  void run(Arguments arguments, const Box& box, std::span<const Tile> tiles, std::byte* scratch) const;

  static void define(std::span<TileKernel* const> kernels, codegen::Builder& builder,
                     const Hardware& hardware);
  /// An object file with all of them, and nothing else.
  static std::string compile(std::span<TileKernel* const> kernels, const Hardware& hardware);
  static void attach(std::span<TileKernel* const> kernels, const codegen::LoadedObject& object);

 private:
  /// Where an access comes from: its user in the whole kernel, or else a tile.
  struct Origin {
    ir::ValueId user;
    int tile;
  };

  std::int16_t add_tile_access(int tile, std::span<const int> axes);
  std::int64_t row_bytes(const Box& box) const;

  const ir::Kernel* whole_;
  std::vector<int> axes_;
  ir::Kernel kernel_;
  std::vector<ir::ValueId> copies_;
  std::vector<Origin> origins_;
  int scratch_rows_ = 0;
  KernelFunction* function_ = nullptr;
};

/// The axes of those masks, in turn.
std::vector<int> axes_of(std::initializer_list<ir::AxisMask> masks);

}  // namespace frit::devices::cpu
