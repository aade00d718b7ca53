#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "streams/batch.h"

// Errors belong to tensors. They follow the window's ops, not its kernels, so a tensor never fails because of
// what it shared a kernel with.

namespace frit::runtime {

using streams::Slots;

struct Failure {
  int op;
  std::string cause;
  bool lacks_memory = false;
};
using Failures = std::vector<Failure>;

/// Whether an exception says that a device or the host had no room.
bool lacks_memory(const std::exception_ptr& error);

/// Why a gather or scatter failed.
std::string bad_index_cause(const ir::Window& window, int op, std::int64_t index);

using FaultPointer = std::shared_ptr<streams::Fault>;

/// Makes the faults of a window's failed ops. It refers to its arguments.
class FaultMaker {
 public:
  FaultMaker(const ir::Window& window, const streams::Batch& batch, const Failures& failures)
      : window_(window), batch_(batch), failures_(failures) {}

  /// Null if the op has not failed. One bad index is one fault, however many ops use it.
  FaultPointer fault_of(int op);
  const std::vector<FaultPointer>& made() const { return made_; }

 private:
  const ir::Window& window_;
  const streams::Batch& batch_;
  const Failures& failures_;
  std::map<std::pair<int, std::string_view>, FaultPointer> by_index_;
  std::vector<FaultPointer> made_;
};

bool has_fault(Slots slots);

/// The ops of a window that read nothing that has failed.
std::vector<int> healthy_ops(const ir::Window& window, Slots slots);

/// Marks the results of the failed ops and of all that depend on a fault, and clears those that are
/// overwritten whole. `window` is the batch's, or a part of it. Returns the new faults.
std::vector<FaultPointer> spread_faults(const ir::Window& window, const streams::Batch& batch,
                                        const Failures& failures);

/// Marks a storage that has been written, or with null clears it. Its aliases follow.
void set_fault(streams::Storage& storage, const FaultPointer& fault);

/// The faults that a sync must still report. Only the server's work touches it.
class FaultLog {
 public:
  void add(FaultPointer fault, int stream);

  /// Throws the oldest fault of that stream, or of any, that has not been reported, and forgets the others.
  void report(std::optional<int> stream);

 private:
  struct Entry {
    FaultPointer fault;
    int stream;
  };

  std::vector<Entry> entries_;
};

/// Throws the storage's fault as an `ExecutionError` or an `OutOfMemoryError`, if it has one.
void report_fault(const streams::Storage& storage);

}  // namespace frit::runtime
