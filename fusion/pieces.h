#pragma once

#include <cstdint>
#include <span>
#include <unordered_set>
#include <vector>

#include "ir/window.h"

// A program whose control flow follows its data, as a recurrence over sequences of random lengths does, never
// repeats a long window. Planning each one whole would cost far more than running it, and would find new
// kernels without end. But such a window is made of short stretches that do repeat, like the body of a loop.
// So it is run as those, each a small window with a plan of its own.

namespace frit::fusion {

/// Decides which of one stream's windows run in pieces. It goes by that stream's ops alone, so the kernels
/// that a program gets depend neither on timing nor on what is cached.
class Novelty {
 public:
  /// Shorter windows always run whole, and need not be shown.
  static constexpr int min_ops = 128;

  /// Takes the stream's next window.
  bool calls_for_pieces(const ir::Window& window);

 private:
  std::unordered_set<std::uint64_t> seen_;
  std::int64_t balance_ = 0;  ///< The ops of new windows, less those of windows that came again.
  bool is_irregular_ = false;
  unsigned unsampled_ = 0;
};

/// Deals out a window's ops in order, as small windows. It leaves out the ops that nothing needs.
class Pieces {
 public:
  /// The window must outlive it.
  explicit Pieces(const ir::Window& whole);

  bool has_more() const { return next_op_ < std::ssize(live_ops_); }
  /// Numbers everything afresh, so that equal pieces have equal keys wherever they lie.
  void take(ir::Window& piece);
  /// For each slot of the last piece, the slot of the whole.
  std::span<const int> slots() const { return slots_; }

 private:
  struct Life {
    int first_op = -1;  ///< These three count the live ops.
    int first_write = -1;
    int last_op = -1;
    int slot_in_piece = -1;
  };

  int end_of_piece() const;
  bool starts_piece(int op) const;
  ir::OperandRecord renumber(ir::OperandRecord operand, ir::Window& piece, int end);

  const ir::Window& whole_;
  std::vector<int> live_ops_;
  std::vector<Life> lives_;  ///< For each slot.
  int next_op_ = 0;
  std::vector<int> slots_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>>
      layouts_;  ///< Their places in the whole and the piece.
};

}  // namespace frit::fusion
