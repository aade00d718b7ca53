#include "runtime/reference_runner.h"

#include "runtime/transfers.h"

namespace frit::runtime {

std::vector<ir::HostStorage> download_slots(const ir::Window& window, Slots slots, devices::Backend& backend,
                                            devices::Rail rail) {
  std::vector<ir::HostStorage> copies(slots.size());
  const auto fetch = [&](const ir::OperandRecord& operand) {
    if (operand.is_scalar() || !copies[operand.slot].empty()) return;
    const streams::Storage& storage = *slots[operand.slot];
    copies[operand.slot].resize(storage.bytes);
    if (storage.bytes > 0 && storage.contents.data() != nullptr) {
      download(backend, rail, copies[operand.slot], storage.contents.data());
    }
  };
  for (const ir::OpRecord& op : window.ops) {
    fetch(op.result);
    for (const ir::OperandRecord& input : op.inputs()) fetch(input);
  }
  return copies;
}

Failures run_on_reference(const ir::Window& window, Slots slots, devices::Backend& backend,
                          devices::Rail rail) {
  std::vector<ir::HostStorage> copies = download_slots(window, slots, backend, rail);
  std::vector<void*> results(slots.size());
  for (const ir::OpRecord& op : window.ops) {
    const int slot = op.result.slot;
    if (window.slots[slot].fate != ir::Fate::dies && slots[slot]->bytes > 0) {
      results[slot] = memory_of(*slots[slot], backend.allocator(), rail);
    }
  }

  Failures failures;
  for (int op = 0; op < window.op_count(); ++op) {
    if (const auto index = ir::interpret(window, window.ops[op], copies)) {
      failures.push_back({op, bad_index_cause(window, op, *index)});
    }
  }
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    if (results[slot] != nullptr) upload(backend, rail, results[slot], copies[slot]);
  }
  return failures;
}

}  // namespace frit::runtime
