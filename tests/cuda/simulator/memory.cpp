#include "tests/cuda/simulator/memory.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/survey.h"

namespace frit::simulator {

void merge(Clock& clock, const Clock& other) {
  for (const auto& [stream, count] : other) clock[stream] = std::max(clock[stream], count);
}

// A survey leaves most memory untouched, which then costs the host nothing.
Memory::Allocation Memory::make(std::size_t bytes) {
  constexpr auto poison = std::byte{0xff};  // A NaN in every float dtype.
  Allocation allocation = {.size = bytes};
  allocation.data.reset(static_cast<std::byte*>(std::calloc(bytes + 1, 1)));
  require(allocation.data != nullptr, "the host is out of memory", CUDA_ERROR_OUT_OF_MEMORY);
  if (!is_surveying()) std::fill_n(allocation.data.get(), bytes, poison);
  return allocation;
}

std::byte* Memory::allocate_pinned(std::size_t bytes) {
  Allocation allocation = make(bytes);
  const Word address = allocation.start = std::bit_cast<Word>(allocation.data.get());
  return (allocations_[address] = std::move(allocation)).data.get();
}

bool Memory::is_pinned(Word address, std::size_t bytes) const {
  const auto next = allocations_.upper_bound(address);
  return next != allocations_.begin() && std::prev(next)->second.holds(address, bytes) &&
         std::prev(next)->second.is_pinned();
}

Word Memory::allocate(std::size_t bytes, const void* owner) {
  const Word address = next_;
  Allocation& allocation = allocations_[address] = make(bytes);
  allocation.start = address;
  allocation.owner = owner;
  next_ += ((bytes / gap_) + 2) * gap_;
  bytes_in_use_ += bytes;
  return address;
}

void Memory::free(Word address) {
  const auto allocation = allocations_.extract(address);
  require(!allocation.empty(), "freed an address that is not allocated");
  if (!allocation.mapped().is_pinned()) bytes_in_use_ -= allocation.mapped().size;
  recent_ = nullptr;
  std::erase(touched_, &allocation.mapped());
}

Memory::Allocation& Memory::search(Word address, std::size_t bytes) {
  if (const auto next = allocations_.upper_bound(address); next != allocations_.begin()) {
    Allocation& allocation = std::prev(next)->second;
    if (allocation.holds(address, bytes)) return allocation;
  }
  throw Fault(CUDA_ERROR_ILLEGAL_ADDRESS, "the {} bytes at {:#x} are out of bounds", bytes, address);
}

void Memory::check_owner(const void* context) {
  if (std::exchange(is_any_owner_allowed_, false)) return;
  for (const Allocation* allocation : touched_) {
    require(allocation->owner == nullptr || allocation->owner == context, "used the memory of another device",
            CUDA_ERROR_ILLEGAL_ADDRESS);
  }
}

void Memory::check_order(int stream, const Clock& clock) {
  for (Allocation* allocation : std::exchange(touched_, {})) {
    const bool writes = std::exchange(allocation->touch, Touch::none) == Touch::write;
    for (const auto& [other, count] : writes ? allocation->uses : allocation->writes) {
      if (!clock.contains(other) || clock.at(other) < count) {
        throw Fault(CUDA_ERROR_LAUNCH_FAILED, "streams {} and {} race on the allocation at {:#x}", other,
                    stream, allocation->start);
      }
    }
    allocation->uses[stream] = clock.at(stream);
    if (writes) allocation->writes[stream] = clock.at(stream);
  }
}

void RaceCheck::start_block(std::size_t bytes, int granule) {
  if (elements_.size() < bytes) elements_.resize(bytes);
  shift_ = std::countr_zero(static_cast<unsigned>(granule));
  block_start_ = ++epoch_;
}

void RaceCheck::read(Word address, std::size_t bytes, int thread) {
  for (History& element : histories(address, bytes)) {
    require(element.written_at >= block_start_, "read shared memory that the block has not written",
            CUDA_ERROR_LAUNCH_FAILED);
    require(!element.is_copying, "read shared memory that a copy may not have reached",
            CUDA_ERROR_LAUNCH_FAILED);
    require(element.written_at < epoch_ || element.writer == thread,
            "read shared memory that another thread wrote since the last barrier", CUDA_ERROR_LAUNCH_FAILED);
    element.reader = element.read_at == epoch_ && element.reader != thread ? several : thread;
    element.read_at = epoch_;
  }
}

void RaceCheck::write(Word address, std::size_t bytes, int thread) {
  for (History& element : histories(address, bytes)) {
    require(!element.is_copying || element.written_at < block_start_,
            "wrote shared memory that a copy may still reach", CUDA_ERROR_LAUNCH_FAILED);
    require((element.written_at < epoch_ || element.writer == thread) &&
                (element.read_at < epoch_ || element.reader == thread),
            "wrote shared memory that another thread used since the last barrier", CUDA_ERROR_LAUNCH_FAILED);
    element.writer = thread;
    element.written_at = epoch_;
    element.is_copying = false;
  }
}

void RaceCheck::start_copy(Word address, std::size_t bytes, int thread) {
  write(address, bytes, thread);
  for (History& element : histories(address, bytes)) element.is_copying = true;
}

void RaceCheck::finish_copy(Word address, std::size_t bytes) {
  for (History& element : histories(address, bytes)) {
    element.written_at = epoch_;
    element.is_copying = false;
  }
}

}  // namespace frit::simulator
