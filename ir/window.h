#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <frit/dtype.h>
#include <frit/layout.h>
#include <frit/operation_ir.h>

#include "ir/bits.h"
#include "ir/interleaving.h"
#include "ir/op_table.h"

// Operation IR: a window of ops, in the form that is queued, planned and interpreted.
//
// Storages are renumbered as slots in order of first use, and every number that may change from one iteration
// to the next is held apart. What remains, the records, is the plan cache's key, byte for byte.

namespace frit::ir {

struct OperandRecord {
  static constexpr std::uint16_t scalar_slot = 0xffff;

  /// For a view, where its offset, sizes and strides start in `Window::integers`. For a scalar, its index in
  /// `Window::scalars`.
  std::uint32_t data = 0;
  std::uint16_t slot = scalar_slot;
  DType dtype = DType::f32;
  std::uint8_t rank = 0;

  bool is_scalar() const { return slot == scalar_slot; }
  std::uint32_t size_at(int axis) const { return data + 1 + axis; }
  std::uint32_t stride_at(int axis) const { return data + 1 + rank + axis; }
};

struct OpRecord {
  OperandRecord result;
  std::array<OperandRecord, 3> operands;
  OpCode code = OpCode::cast;
  std::uint8_t axes = 0;
  Precision precision = Precision::exact;
  std::uint8_t padding = 0;

  const OpInfo& info() const { return info_of(code); }
  std::span<const OperandRecord> inputs() const { return std::span(operands).first(info().arity); }
};

/// What becomes of a storage after the window.
enum class Fate : std::uint16_t {
  dies,    ///< Nobody can read it any more.
  lives,   ///< Its value must be kept, at any address.
  pinned,  ///< Its value must be kept, and its memory is the user's.
};

struct SlotRecord {
  std::uint32_t bytes = 0;  ///< Where the storage's size is in `Window::integers`.
  Fate fate = Fate::lives;
  /// Set if it is known to hold nothing before the window. As wide as it is, it leaves no padding.
  std::uint16_t is_new = 0;

  bool is_temporary() const { return is_new != 0 && fate == Fate::dies; }
};

/// A slot that an earlier window left interleaved.
struct InterleavedRecord {
  std::uint32_t data = 0;  ///< Where its channels, and then its area, are in `Window::integers`.
  std::uint16_t slot = 0;
  DType dtype = DType::f32;

  friend bool operator==(const InterleavedRecord&, const InterleavedRecord&) = default;
};

struct Window {
  std::vector<OpRecord> ops;
  std::vector<SlotRecord> slots;
  std::vector<std::int64_t> integers;
  std::vector<Word> scalars;
  std::vector<int> numbers;  ///< For a selection from a window, where each op was in the whole.
  std::vector<InterleavedRecord> interleaved;
  /// A bound ended it, and not a caller who wants its results. So they may stay interleaved for the next.
  bool is_cut_short = false;

  int op_count() const { return static_cast<int>(ops.size()); }
  int slot_count() const { return static_cast<int>(slots.size()); }
  int number_of(int op) const { return numbers.empty() ? op : numbers[op]; }
  std::int64_t bytes_of(int slot) const { return integers[slots[slot].bytes]; }
  Layout layout_of(const OperandRecord& view) const;

  void mark_interleaved(int slot, const Interleaving& interleaving);

  /// Whether the op gives every byte of its result's storage a new value.
  bool overwrites_storage(const OpRecord& op) const;

  /// Whether the op is a product whose result is large, and far larger than its inputs, as attention's scores
  /// are. A cut in the next `ops_to_shrink` would have to store what need never be whole.
  bool swells(const OpRecord& op) const;
  static constexpr int ops_to_shrink = 32;

  /// The same window with only those ops.
  Window select(std::span<const int> chosen) const;

  /// Ops [begin, end) as a window of their own, in which whatever the ops after them touch lives.
  Window part(int begin, int end) const;

  /// Where to cut a window of two ops or more: where the fewest bytes of short-lived values would have to be
  /// stored for the second part, and otherwise near the middle.
  int cheapest_cut() const;

  void clear();
};

}  // namespace frit::ir
