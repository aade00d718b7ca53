#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <frit/operation_ir.h>

#include "ir/validate.h"
#include "streams/batch.h"
#include "streams/cut_finder.h"
#include "streams/dispatcher.h"
#include "streams/tape.h"

namespace frit::streams {

/// The window that one stream is filling on one device. It holds a claim on each storage in it: shared to
/// read, exclusive to write. Its queue's mutex guards it.
class OpenWindow {
 public:
  explicit OpenWindow(StoragePool& pool) : pool_(pool) {}

  bool has_work() const { return !batch_->storages.empty(); }
  Batch& batch() { return *batch_; }

  /// Fails if another window's claim is in the way, or the storage is an open promise.
  bool try_claim(Use use);

  /// Whether this window's claim is in the way of `use` by another.
  bool blocks(Use use) const;

  /// A new storage that this window is about to write.
  TensorHandle create_result(std::int64_t bytes);

  /// Appends an op whose storages are claimed. Returns whether the window should now close.
  bool record(const OperationIr& op, const ir::Signature& signature, const Storage& result,
              const Layout& result_layout);

  /// For a window that is kept open past the cuts that `record` asks for: whether it could run out of slots
  /// before the next.
  bool is_nearly_full() const;

  /// Whether running it now would free more memory than its results would take.
  bool would_free_memory() const;

  /// Gives up the claims, hands the batch to the dispatcher, and starts the next window.
  Ticket close(Dispatcher& dispatcher);
  /// The same, but the tape gets the batch, and handles in place of the claims.
  void close(Tape& tape);

 private:
  static constexpr int no_slot = -1;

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
  int find_slot(const Storage& storage) const;
  int add_slot(Storage& storage, bool exclusive);
  void record_view(ir::OperandRecord& operand, const Storage& storage, DType dtype, const Layout& layout);
  bool holds(LayoutPlace place, const Layout& layout) const;
  std::int64_t retained_bytes() const;
  bool retains_too_much();
  std::uint64_t claim_of(int slot) const {
    return Storage::one_claim + (is_exclusive(slot) ? Storage::exclusive : 0);
  }
  void release_claims();
  void start_next();

  StoragePool& pool_;
  std::unique_ptr<Batch> batch_ = std::make_unique<Batch>();
  std::vector<Claim> claims_;
  std::vector<int> borrowed_;  ///< The slots of storages that are older than the window.
  std::vector<Storage*> supply_;
  LayoutPlace last_layout_;
  std::int64_t unchecked_bytes_ = 0;  ///< Borrowed since `retains_too_much` last looked.
  bool cut_by_ops_ = false;
  CutFinder cuts_;
};

}  // namespace frit::streams
