#include "runtime/packed_weights.h"

#include <algorithm>

#include "support/settings.h"

namespace frit::runtime {
namespace {

/// A weight that is trained is written before it gets this far, and so pays nothing.
constexpr int runs_until_packed = 3;
constexpr std::size_t max_matrices_of_a_storage = 256;

}  // namespace

PackedWeights::PackedWeights(devices::Backend& backend)
    : backend_(backend), is_on_(flag_setting("FRIT_PACK_WEIGHTS").value_or(true)) {}

PackedWeights::Matrices& PackedWeights::matrices_of(streams::Storage& storage) {
  std::shared_ptr<void>& derived = storage.contents.derived;
  if (!derived) {
    if (all_.size() == all_.capacity()) {
      std::erase_if(all_, [](const std::weak_ptr<Matrices>& each) { return each.expired(); });
      all_.reserve(2 * all_.size());
    }
    const auto matrices = std::make_shared<Matrices>();
    all_.push_back(matrices);
    derived = matrices;
  }
  return *static_cast<Matrices*>(derived.get());
}

// A storage is copied once at most, with some room for padding. No copy is made that would leave less than
// half of the memory to tensors.
bool PackedWeights::has_room(const streams::Storage& storage, const Matrices& matrices,
                             std::int64_t bytes) const {
  const AllocatorStats memory = backend_.allocator().stats();
  if (memory.bytes_in_use + bytes > memory.bytes_limit / 2) return false;
  for (const Matrix& matrix : matrices) bytes += matrix.bytes;
  return bytes <= storage.bytes + (storage.bytes / 2);
}

PackedWeights::Copy PackedWeights::find(streams::Storage& storage, std::span<const std::int64_t> view,
                                        const devices::Launch& launch, devices::Rail rail) {
  if (!is_on_ || storage.contents.adopted || storage.contents.is_exposed) return nullptr;
  Matrices& matrices = matrices_of(storage);
  auto matrix = std::ranges::find_if(
      matrices, [&](const Matrix& known) { return std::ranges::equal(known.view, view); });
  if (matrix == matrices.end()) {
    if (matrices.size() == max_matrices_of_a_storage) matrices.clear();
    matrix = matrices.insert(matrices.end(), {{view.begin(), view.end()}});
  }
  if (matrix->copy || ++matrix->runs < runs_until_packed) return matrix->copy;

  matrix->runs = 0;
  const std::int64_t bytes = backend_.packed_bytes(launch);
  if (!has_room(storage, matrices, bytes)) return nullptr;
  const auto copy = std::make_shared<devices::Buffer>(backend_.allocator().allocate(bytes, rail));
  backend_.pack(launch, copy->data());
  matrix->bytes = bytes;
  return matrix->copy = copy;
}

void PackedWeights::forget_written(const streams::Batch& batch) {
  for (std::size_t slot = 0; slot < batch.storages.size(); ++slot) {
    std::shared_ptr<void>& derived = batch.storages[slot]->contents.derived;
    if (derived && batch.is_written[slot] != 0) derived = nullptr;
  }
}

void PackedWeights::clear() {
  for (const std::weak_ptr<Matrices>& each : all_) {
    if (const auto matrices = each.lock()) matrices->clear();
  }
}

}  // namespace frit::runtime
