#include "runtime/transfers.h"

namespace frit::runtime {

void* memory_of(streams::Storage& storage, devices::Allocator& allocator, devices::Rail rail) {
  streams::Contents& contents = storage.contents;
  if (contents.data() == nullptr && storage.bytes > 0) {
    contents.buffer = allocator.allocate(storage.bytes, rail);
  }
  return contents.data();
}

void note_use(streams::Use use, devices::Stretch stretch) {
  streams::Contents& contents = use.storage->contents;
  const bool changes_rail = contents.last_use.number != 0 && contents.last_use.rail != stretch.rail;
  contents.has_readers_elsewhere = !use.writes && (contents.has_readers_elsewhere || changes_rail);
  contents.last_use = stretch;
  if (use.writes) use.storage->last_write = stretch;
}

std::optional<devices::Stretch> stretch_before_look(const streams::Batch& batch) {
  if (!is_look(batch) || batch.uses.size() != 1) return std::nullopt;
  const streams::Use use = batch.uses[0];
  const streams::Storage& storage = *use.storage;
  const streams::Contents& contents = storage.contents;
  // An alias has a history of its own, and a block that is yet to be allocated may still be in use.
  if (storage.may_have_alias || contents.data() == nullptr ||
      (use.writes && contents.has_readers_elsewhere)) {
    return std::nullopt;
  }
  return use.writes ? contents.last_use : storage.last_write.load();
}

void upload(devices::Backend& backend, devices::Rail rail, void* block, std::span<const std::byte> source) {
  const auto accesses = [&] { return std::array{devices::BlockUse{block, true}}; };
  backend.rails().order(rail, accesses, [&] { backend.upload(rail, block, source); });
}

void download(devices::Backend& backend, devices::Rail rail, std::span<std::byte> destination,
              const void* block, std::int64_t offset) {
  backend.rails().wait_for_writer(rail, block);
  backend.download(rail, destination, static_cast<const std::byte*>(block) + offset);
}

void Uploads::start(void* block, std::shared_ptr<const std::byte> source, std::size_t bytes) {
  constexpr std::size_t max_running = 16;
  finish_all_but(max_running - 1);
  const devices::Rail own = rail();
  backend_.rails().order(
      own, [&] { return std::array{devices::BlockUse{block, true}}; },
      [&] { backend_.upload_pinned(own, block, {source.get(), bytes}); });
  std::unique_ptr<devices::Milestone> end = backend_.mark(own);
  const std::scoped_lock lock(mutex_);
  if (end) running_.push_back({std::move(source), std::move(end)});
}

void Uploads::finish_all_but(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  for (; running_.size() > count; running_.pop_front()) {
    try {
      running_.front().end->wait();
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the copy is over, one way or the other.
    }
  }
}

}  // namespace frit::runtime
