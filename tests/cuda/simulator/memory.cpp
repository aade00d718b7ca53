#include "tests/cuda/simulator/memory.h"

#include "tests/cuda/simulator/fault.h"

namespace frit::simulator {

Word Memory::allocate(std::size_t bytes) {
  constexpr auto poison = std::byte{0xff};  // A NaN in every float dtype.
  const Word address = next_;
  allocations_[address].assign(bytes, poison);
  next_ += ((bytes / gap_) + 2) * gap_;
  bytes_in_use_ += bytes;
  return address;
}

void Memory::free(Word address) {
  const auto allocation = allocations_.extract(address);
  require(!allocation.empty(), "freed an address that is not allocated");
  bytes_in_use_ -= allocation.mapped().size();
  recent_ = {};
}

std::byte* Memory::search(Word address, std::size_t bytes) {
  if (auto found = allocations_.upper_bound(address); found != allocations_.begin()) {
    auto& [start, data] = *--found;
    recent_ = {start, data.size(), data.data()};
    if (address - start < data.size() && bytes <= data.size() - (address - start))
      return &data[address - start];
  }
  throw Fault(CUDA_ERROR_ILLEGAL_ADDRESS, "the {} bytes at {:#x} are out of bounds", bytes, address);
}

void RaceCheck::start_block(std::size_t bytes) {
  if (elements_.size() < bytes) elements_.resize(bytes);
  block_start_ = ++epoch_;
}

void RaceCheck::read(Word address, int thread) {
  History& element = elements_[address];
  require(element.written_at >= block_start_, "read shared memory that the block has not written",
          CUDA_ERROR_LAUNCH_FAILED);
  require(element.written_at < epoch_ || element.writer == thread,
          "read shared memory that another thread wrote since the last barrier", CUDA_ERROR_LAUNCH_FAILED);
  element.reader = element.read_at == epoch_ && element.reader != thread ? several : thread;
  element.read_at = epoch_;
}

void RaceCheck::write(Word address, int thread) {
  History& element = elements_[address];
  require((element.written_at < epoch_ || element.writer == thread) &&
              (element.read_at < epoch_ || element.reader == thread),
          "wrote shared memory that another thread used since the last barrier", CUDA_ERROR_LAUNCH_FAILED);
  element.writer = thread;
  element.written_at = epoch_;
}

}  // namespace frit::simulator
