#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "devices/backend.h"
#include "streams/batch.h"

// Between the host and the memory of a storage.

namespace frit::runtime {

/// The storage's memory, which is allocated if it has none yet. Null for an empty storage.
void* memory_of(streams::Storage& storage, devices::Allocator& allocator, devices::Rail rail);

/// Notes that a stretch of a GPU's work uses a storage.
void note_use(streams::Use use, devices::Stretch stretch);

/// For a look at a GPU's storage, the stretch that it has to wait for. Nothing for any other batch, or if
/// that cannot be told from the rest of the rail's work.
std::optional<devices::Stretch> stretch_before_look(const streams::Batch& batch);

// Copies, each behind the work of other rails that it conflicts with.
void upload(devices::Backend& backend, devices::Rail rail, void* block, std::span<const std::byte> source);
void download(devices::Backend& backend, devices::Rail rail, std::span<std::byte> destination,
              const void* block, std::int64_t offset = 0);

/// Uploads from pinned memory, which is kept until they are over. Thread-safe.
class Uploads {
 public:
  explicit Uploads(devices::Backend& backend) : backend_(backend) {}

  /// One that few streams use, so that a copy need not wait for the kernels that were queued before it.
  devices::Rail rail() const { return backend_.rails().of_stream(devices::max_rails - 1); }

  void start(void* block, std::shared_ptr<const std::byte> source, std::size_t bytes);
  /// Waits for all that have started. If the device has failed, the next wait for a rail reports that.
  void finish() { finish_all_but(0); }

 private:
  struct Upload {
    std::shared_ptr<const std::byte> source;
    std::unique_ptr<devices::Milestone> end;
  };

  void finish_all_but(std::size_t count);

  devices::Backend& backend_;
  std::mutex mutex_;
  std::deque<Upload> running_;
};

}  // namespace frit::runtime
