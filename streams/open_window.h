#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <frit/operation_ir.h>

#include "ir/validate.h"
#include "streams/batch.h"
#include "streams/cut_finder.h"
#include "streams/dispatcher.h"
#include "streams/head_start.h"
#include "streams/tape.h"

namespace frit::streams {

/// The window that one stream is filling on one device. It holds a claim on each storage in it: shared to
/// read, exclusive to write. Its queue's mutex guards it.
class OpenWindow {
 public:
  explicit OpenWindow(StoragePool& pool) : pool_(pool) {}

  bool has_work() const { return !batch_->storages.empty(); }
  Batch& batch() { return *batch_; }

  /// Fails if another window's claim is in the way, or the storage is an open promise or may have an alias.
  bool try_claim(Use use) { return claim(use) != no_slot; }
  /// For a caller that holds every queue, and has closed the windows that were in the way.
  void claim_cleared(Use use) { claim(use, true); }

  /// Whether this window's claim is in the way of `use` by another, and whether one on an alias is in the way
  /// of `use` by any. A plan takes two storages for two pieces of memory.
  bool blocks(Use use) const;
  bool blocks_through_alias(Use use) const;

  /// Claims the op's storages, appends it, and sets `result` to the storage that it writes. Fails as
  /// `try_claim` does, or if a storage is another device's.
  bool try_append(const OperationIr& op, const ir::Signature& signature, const Layout& result_layout,
                  TensorHandle& result);

  /// A quicker way for a plain op whose tensors are laid out like the window's last new result.
  /// Returns the storage of the result, which has the model's dtype and layout, or else null.
  TensorHandle try_append_alike(const OperationIr& op, const Tensor& model);

  /// Gets the window's own copies of a taped window's integers and scalars, to change them.
  using Patch = std::function<void(std::span<std::int64_t>, std::span<ir::Word>)>;
  /// Appends the ops of a taped batch, on other storages, which it must have claimed. Where `storages` has
  /// null, it fills in a new temporary.
  void append(const Batch& taped, std::span<Storage*> storages, const Patch& patch);
  bool has_room_for(const ir::Window& more) const;

  /// A copy of the batch as it would be if it closed now. It does not hold its storages.
  Batch snapshot() const;
  /// Changes whenever it closes.
  std::uint64_t serial() const { return serial_; }

  /// Whether the op that was appended last has reached one of the bounds. Ask once for each op.
  bool should_close() {
    return (batch_->window.op_count() >= CutFinder::span || unchecked_bytes_ >= retention_check_bytes) &&
           has_reached_bound();
  }

  /// Whether it should end before a product. Ask once for each.
  bool should_close_before(const OperationIr& product);

  /// For a window that is kept open past the cuts that `should_close` asks for: whether it could run out of
  /// slots before the next.
  bool is_nearly_full() const { return !has_room_for({}); }

  /// Whether running it now would free more memory than its results would take.
  bool would_free_memory() const;

  /// Gives up the claims, hands the batch to the dispatcher, and starts the next window.
  Ticket close(Dispatcher& dispatcher);
  /// The same, but the tape gets the batch, and handles in place of the claims.
  void close(Tape& tape);
  /// Only gives up the claims. It must have no ops.
  void abandon();

 private:
  static constexpr int no_slot = -1;
  // Memory that the user has dropped cannot be freed until the window that reads it has run.
  static constexpr std::int64_t max_retained_bytes = std::int64_t{256} << 20;
  static constexpr std::int64_t retention_check_bytes = max_retained_bytes / 8;

  /// Where a layout is in the window's integers.
  struct LayoutPlace {
    std::uint32_t data = 0;
    int rank = -1;
  };

  struct Claim {
    bool had_memory = false;
    LayoutPlace layout;  ///< The view of it that was recorded last.
  };

  bool is_exclusive(int slot) const { return batch_->is_written[slot] != 0; }
  int hinted_slot(const Storage& storage) const;
  int find_slot(const Storage& storage) const;
  int add_slot(Storage& storage, bool exclusive);
  int claim(Use use, bool is_cleared = false);
  int slot_for(const TensorHandle& handle, bool writes);
  int create_result(std::int64_t bytes);
  void record_view(ir::OperandRecord& operand, int slot, DType dtype, const Layout& layout);
  ir::OperandRecord record_scalar(Scalar value, DType dtype);
  void store_layout(const Layout& layout);
  void note_range();
  bool holds(LayoutPlace place, const Layout& layout) const;
  std::int64_t retained_bytes() const;
  bool has_reached_bound();
  std::uint64_t claim_of(int slot) const {
    return Storage::one_claim + (is_exclusive(slot) ? Storage::exclusive : 0);
  }
  ir::SlotRecord final_record(int slot) const;
  void release_claims();
  void start_next();

  StoragePool& pool_;
  std::unique_ptr<Batch> batch_ = std::make_unique<Batch>();
  std::vector<Claim> claims_;
  std::vector<int> borrowed_;  ///< The slots of storages that are older than the window.
  std::vector<Storage*> supply_;
  LayoutPlace last_layout_;
  LayoutPlace last_result_;  ///< The layout of the last new storage, which has this many elements:
  std::int64_t last_result_count_ = 0;
  std::int64_t unchecked_bytes_ = 0;  ///< Borrowed since `has_reached_bound` last looked.
  std::uint64_t serial_ = 0;
  bool cut_by_ops_ = false;
  int scored_ops_ = 0;  ///< Those that `cuts_` has seen. It never sees a short window.
  CutFinder cuts_;
  HeadStart head_start_;
};

}  // namespace frit::streams
