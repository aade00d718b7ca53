#include "runtime/binding.h"

#include "runtime/transfers.h"

namespace frit::runtime {

using fusion::Plan;
using streams::Slots;

void Binding::Memory::commit(const Plan& plan, Slots slots) {
  for (std::size_t i = 0; i < plan.blocks.size(); ++i) {
    const auto [bytes, incoming, outgoing, offset] = plan.blocks[i];
    if (incoming != Plan::no_slot && incoming != outgoing) {
      blocks[i] = std::move(slots[incoming]->contents.buffer);
      slots[incoming]->contents.interleaving.reset();
    }
  }
  for (std::size_t i = 0; i < plan.blocks.size(); ++i) {
    const auto [bytes, incoming, outgoing, offset] = plan.blocks[i];
    if (outgoing == Plan::no_slot) continue;
    if (incoming != outgoing) slots[outgoing]->contents.buffer = std::move(blocks[i]);
    slots[outgoing]->contents.interleaving.reset();
  }
  for (std::size_t i = 0; i < interleavings.size(); ++i) {
    slots[plan.interleaved[i].slot]->contents.interleaving = interleavings[i];
  }
}

Binding::Memory Binding::bind(const Subject& subject) {
  const Plan& plan = subject.plan;
  const Slots slots = subject.batch.storages;
  devices::Allocator& allocator = backend_.allocator();
  for (const int slot : plan.replaced_slots) {
    slots[slot]->contents.buffer = {};
    slots[slot]->contents.interleaving.reset();
  }

  Memory memory = {std::vector<devices::Buffer>(plan.blocks.size())};
  // Results come before the arena, so that each gets back the block that it replaces, and a graph is not
  // patched.
  for (std::size_t i = 0; i < plan.blocks.size(); ++i) {
    const Plan::Block& block = plan.blocks[i];
    if (block.is_scratch() || block.incoming_slot != Plan::no_slot) continue;
    memory.blocks[i] = allocator.allocate(subject.registers[block.bytes], subject.rail);
  }
  const std::int64_t arena_bytes = subject.registers[plan.arena_bytes];
  if (arena_bytes > 0) memory.arena = allocator.allocate_scratch(arena_bytes, subject.rail);
  start(subject, memory.arena.data());
  for (std::size_t i = 0; i < plan.blocks.size(); ++i) {
    if (plan.blocks[i].is_scratch()) continue;
    const int slot = plan.blocks[i].incoming_slot;
    if (slot == Plan::no_slot) {
      place(i, memory.blocks[i].data(), true);
    } else {
      // The plan may store anything in the block of an input that does not outlive it.
      place(i, memory_of(*slots[slot], allocator, subject.rail),
            subject.window.slots[slot].fate != ir::Fate::lives || subject.batch.is_written[slot] != 0);
    }
  }
  for (const auto& [slot, left] : plan.interleaved) {
    memory.interleavings.push_back(
        {subject.registers[left.channels], subject.registers[left.area], left.dtype});
  }
  finish(subject, memory);
  return memory;
}

Binding::Memory Binding::bind_in_place(const Subject& subject, ScratchPool& scratch) {
  const Plan& plan = subject.plan;
  devices::Allocator& allocator = backend_.allocator();
  start(subject, scratch.reserve(subject.registers[plan.arena_bytes], allocator, subject.rail));
  for (std::size_t i = 0; i < plan.blocks.size(); ++i) {
    // A block that holds an input before the run holds it afterwards too, since a tape pins its inputs.
    const int slot = plan.blocks[i].outgoing_slot;
    if (slot == Plan::no_slot) continue;
    place(i, memory_of(*subject.batch.storages[slot], allocator, subject.rail),
          subject.batch.is_written[slot] != 0);
  }
  Memory memory;
  finish(subject, memory);
  return memory;
}

/// Places the scratch blocks.
void Binding::start(const Subject& subject, void* arena) {
  bases_.assign(Plan::first_block_base, 0);
  for (const Plan::Block& block : subject.plan.blocks) {
    bases_.push_back(reinterpret_cast<ir::Word>(arena) + subject.registers[block.offset]);
  }
  accesses_.clear();
  if (subject.registers[subject.plan.arena_bytes] > 0) accesses_.push_back({arena, true});
}

void Binding::place(std::size_t block, void* data, bool writes) {
  bases_[Plan::first_block_base + block] = reinterpret_cast<ir::Word>(data);
  accesses_.push_back({data, writes});
}

/// Fills in the launches, and gives `memory` the plan's check records and packed weights.
void Binding::finish(const Subject& subject, Memory& memory) {
  const Plan& plan = subject.plan;
  bases_.insert(bases_.end(), subject.window.scalars.begin(), subject.window.scalars.end());
  devices::Buffer& checks = memory.checks;
  if (!plan.checked_ops.empty()) {
    const std::int64_t count = std::ssize(plan.checked_ops);
    checks = backend_.pinned_allocator().allocate(count * sizeof(Plan::CheckRecord), 0);
    std::uninitialized_fill_n(static_cast<Plan::CheckRecord*>(checks.data()), count, Plan::CheckRecord());
    bases_[Plan::checks_base] = reinterpret_cast<ir::Word>(checks.data());
  }

  arguments_.resize(plan.arguments.size());
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    arguments_[i] = subject.registers[plan.arguments[i].offset] + bases_[plan.arguments[i].base];
  }
  launches_.clear();
  for (const Plan::Launch& launch : plan.launches) {
    launches_.push_back(
        {subject.executables[launch.kernel].get(), plan.arguments_of(launch, arguments_), launch.band});
  }
  pass_packed_weights(subject, memory);
}

void Binding::pass_packed_weights(const Subject& subject, Memory& memory) {
  for (const Plan::Weight& weight : subject.plan.weights) {
    if (subject.batch.is_written[weight.slot] != 0) continue;
    view_.clear();
    for (const fusion::Register place : weight.view) view_.push_back(subject.registers[place]);
    PackedWeights::Copy copy =
        weights_.find(*subject.batch.storages[weight.slot], view_, launches_[weight.launch], subject.rail);
    if (!copy) continue;
    for (const int argument : weight.arguments)
      arguments_[argument] = reinterpret_cast<ir::Word>(copy->data());
    memory.weights.push_back(std::move(copy));
  }
}

}  // namespace frit::runtime
