#pragma once

#include <memory>
#include <span>
#include <vector>

#include "devices/backend.h"
#include "streams/batch.h"

namespace frit::runtime {

/// Keeps a packed copy of each matrix that products read again and again, for as long as nothing writes its
/// storage. A product gives the same bits with the copy and without, so it may go at any time. Only the
/// server's work calls it.
class PackedWeights {
 public:
  using Copy = std::shared_ptr<const devices::Buffer>;

  explicit PackedWeights(devices::Backend& backend);

  /// Counts a run of a plan that only reads the storage. Null if the launch has to do without a copy.
  Copy find(streams::Storage& storage, std::span<const std::int64_t> view, const devices::Launch& launch,
            devices::Rail rail);

  /// Before a batch runs: drops what was made from the storages that it may change.
  static void forget_written(const streams::Batch& batch);
  void clear();

 private:
  struct Matrix {
    std::vector<std::int64_t> view;
    int runs = 0;
    std::int64_t bytes = 0;
    Copy copy;
  };
  using Matrices = std::vector<Matrix>;

  Matrices& matrices_of(streams::Storage& storage);
  bool has_room(const streams::Storage& storage, const Matrices& matrices, std::int64_t bytes) const;

  devices::Backend& backend_;
  bool is_on_;
  std::vector<std::weak_ptr<Matrices>> all_;  ///< Each storage owns its own.
};

}  // namespace frit::runtime
