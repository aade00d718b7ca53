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

void* memory_of(streams::Storage& storage, devices::Allocator& allocator) {
  streams::Contents& contents = storage.contents;
  if (contents.data() == nullptr) contents.buffer = allocator.allocate(storage.bytes);
  return contents.data();
}

}  // namespace frit::runtime
