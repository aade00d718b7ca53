#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "fusion/size.h"
#include "ir/band.h"
#include "ir/kernel.h"
#include "ir/target.h"
#include "ir/window.h"

namespace frit::fusion {

/// How to run every window that has one key and meets the conditions in `sizes`.
///
/// All its memory is a set of blocks that are in hand before the first launch, so a plan either runs whole or
/// changes nothing.
struct Plan {
  static constexpr int no_slot = -1;

  struct Block {
    Register bytes;
    int incoming_slot = no_slot;  ///< It is that slot's memory, if the slot has any.
    int outgoing_slot = no_slot;  ///< It becomes that slot's memory.
    Register offset = 0;          ///< In the arena, if it is scratch.

    bool is_scratch() const { return incoming_slot == no_slot && outgoing_slot == no_slot; }
  };

  /// A kernel argument is `registers[offset] + bases[base]`. The bases are 0, the address of the check
  /// records, the addresses of the blocks, and the window's scalars.
  struct Argument {
    Register offset;
    int base = 0;
  };
  static constexpr int checks_base = 1;
  static constexpr int first_block_base = 2;
  int first_scalar_base() const { return first_block_base + static_cast<int>(blocks.size()); }

  /// An op whose result a launch stores, laid out in a block as in the op's destination.
  struct Result {
    int op;
    int block;
  };

  struct Launch {
    int kernel;
    int parts;  ///< Each has its own arguments, one list after the other.
    int first_argument;
    std::vector<int> ops;     ///< The window's ops that it computes, in whole or in part.
    std::vector<int> after;   ///< The launches whose results it reads.
    std::string_view reason;  ///< Why fusion stopped after it.
    ir::Band band;
    std::vector<Result> results;
  };

  /// A matrix in a slot that the plan only reads, which products could take packed.
  struct Weight {
    int slot;
    int launch;                  ///< The first of them.
    std::vector<Register> view;  ///< All that tells it from the slot's other matrices.
    std::vector<int> arguments;  ///< Those that would get the packed copy.
  };

  /// A slot that it leaves interleaved.
  struct Interleaved {
    int slot;
    ir::BasicInterleaving<Register> interleaving;
  };

  /// What a failed `check` step leaves behind.
  struct CheckRecord {
    std::int64_t failed = 0;
    std::int64_t index = 0;
  };

  SizeProgram sizes;
  std::vector<ir::Kernel> kernels;  ///< Each once.
  std::vector<Launch> launches;
  std::vector<Argument> arguments;
  std::vector<Block> blocks;
  Register arena_bytes = 0;         ///< Of the one allocation that holds all the scratch blocks.
  std::vector<int> replaced_slots;  ///< Overwritten whole, and their old values are not read.
  std::vector<int> checked_ops;     ///< For each check record.
  std::vector<Weight> weights;
  std::vector<Interleaved> interleaved;

  template <class T>
  std::span<const T> arguments_of(const Launch& launch, const std::vector<T>& all) const {
    return std::span(all).subspan(launch.first_argument,
                                  launch.parts * kernels[launch.kernel].argument_count());
  }
};

/// A pure function of its arguments. Without `fuse`, each op gets its own kernel.
Plan make_plan(const ir::Window& window, const ir::Target& target, bool fuse);

}  // namespace frit::fusion
