#pragma once

#include <optional>
#include <vector>

#include "devices/cpu/packing.h"
#include "ir/chain.h"

namespace frit::devices::cpu {

/// A chain kernel, as the pieces that run on a strip: a few rows of a tile.
///
/// A chain with no rows is flat. Its strips are a few indices of the last batch axis, and its dots are plain
/// loops, since a matrix that meets one vector is not worth packing.
struct ChainParts {
  /// The kernel must outlive it.
  ChainParts(const ir::Kernel& kernel, const Hardware& hardware);
  ChainParts(const ChainParts&) = delete;
  ChainParts& operator=(const ChainParts&) = delete;

  struct Dot {
    ir::Instruction instruction;
    int plane = 0;               ///< The one that it fills or folds.
    int decay = -1;              ///< For a consumer, the column that holds its decay, if it has one.
    std::optional<Packer> left;  ///< A consumer's is the plane.
    std::optional<Packer> right;
    /// In a flat chain, in place of those. A producer's takes the plane, and a consumer's also its sums and
    /// its decay.
    std::optional<TileKernel> loops;
  };

  struct Ending {
    int consumer;  ///< -1 for the statistics'.
    /// It takes the consumer's sums, and then the columns of the statistics.
    TileKernel kernel;
  };

  std::vector<TileKernel*> generated();
  bool is_flat() const { return chain.row_axis == ir::Chain::no_axis; }
  bool folds_rows(const Dot& consumer) const { return !has_bit(consumer.instruction.folded, column_axis); }

  ir::Chain chain;
  int strip_axis;
  int column_axis = chain.column_axis;
  DType dtype;
  Microkernels micro;
  /// A thread's scratch holds planes, which have a value for each point of a strip, and columns, which have
  /// one for each row. The first columns are those of the statistics, and the others hold decays.
  int plane_count = 0;
  int column_count = 0;
  std::vector<Dot> producers;
  std::vector<Dot> consumers;
  TileKernel body;                  ///< It takes the planes, and then the columns.
  std::optional<TileKernel> probe;  ///< Writes whether each column of a box is visible in any row.
  std::vector<Ending> endings;

 private:
  void add_producer(const ir::Kernel& kernel, ir::ValueId id);
  void add_consumer(const ir::Kernel& kernel, ir::ValueId id, int plane, int decay);
  void write_body(const ir::Kernel& kernel);
  void add_ending(const ir::Kernel& kernel, const ir::Chain::Ending& ending);
};

}  // namespace frit::devices::cpu
