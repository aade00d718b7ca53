#include "runtime/runner.h"

#include <bit>

#include <fmt/core.h>

namespace frit::runtime {

std::string bad_index_cause(const ir::Window& window, int op, std::int64_t index) {
  const ir::OpRecord& record = window.ops[op];
  const int axis = std::countr_zero(record.axes);
  const Layout indexed = window.layout_of(record.code == OpCode::gather ? record.operands[0] : record.result);
  return fmt::format("index {} is out of range for axis {} of size {}", index, axis, indexed.sizes[axis]);
}

void* memory_of(streams::Storage& storage, devices::Allocator& allocator, devices::Lane lane) {
  streams::Contents& contents = storage.contents;
  if (contents.data() == nullptr && storage.bytes > 0) {
    contents.buffer = allocator.allocate(storage.bytes, lane);
  }
  return contents.data();
}

void upload(devices::Backend& backend, devices::Lane lane, void* block, std::span<const std::byte> source) {
  const auto accesses = [&] { return std::array{devices::Access{block, true}}; };
  backend.lanes().order(lane, accesses, [&] { backend.upload(lane, block, source); });
}

void download(devices::Backend& backend, devices::Lane lane, std::span<std::byte> destination,
              const void* block, std::int64_t offset) {
  backend.lanes().wait_for_writer(lane, block);
  backend.download(lane, destination, static_cast<const std::byte*>(block) + offset);
}

}  // namespace frit::runtime
