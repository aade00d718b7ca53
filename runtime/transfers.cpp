#include "runtime/transfers.h"

namespace frit::runtime {

void* memory_of(streams::Storage& storage, devices::Allocator& allocator, devices::Rail rail) {
  streams::Contents& contents = storage.contents;
  if (contents.data() == nullptr && storage.bytes > 0) {
    contents.buffer = allocator.allocate(storage.bytes, rail);
  }
  return contents.data();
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

}  // namespace frit::runtime
