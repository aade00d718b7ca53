#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace frit::simulator {

using Word = std::uint64_t;

/// An address space of the device. Allocations lie far apart, start out poisoned, and never reuse an address.
class Memory {
 public:
  Memory(Word first_address, Word gap) : next_(first_address), gap_(gap) {}

  Word allocate(std::size_t bytes);
  void free(Word address);
  std::size_t bytes_in_use() const { return bytes_in_use_; }
  /// Past every address.
  Word end() const { return next_; }

  /// Throws unless the bytes lie in one allocation.
  std::byte* find(Word address, std::size_t bytes) {
    const Word offset = address - recent_.address;
    return offset < recent_.size && bytes <= recent_.size - offset ? recent_.data + offset
                                                                   : search(address, bytes);
  }

 private:
  struct Range {
    Word address = 0;
    std::size_t size = 0;
    std::byte* data = nullptr;
  };

  std::byte* search(Word address, std::size_t bytes);

  std::map<Word, std::vector<std::byte>> allocations_;
  Range recent_;
  Word next_;
  Word gap_;
  std::size_t bytes_in_use_ = 0;
};

/// Finds races on shared memory: two threads that touch an element with no barrier between them, one of them
/// to write it. Also reads of what the block has not written.
class RaceCheck {
 public:
  void start_block(std::size_t bytes);
  void pass_barrier() { ++epoch_; }
  void read(Word address, int thread);
  void write(Word address, int thread);

 private:
  static constexpr int several = -1;

  struct History {
    std::int64_t written_at = 0;
    std::int64_t read_at = 0;
    int writer = 0;
    int reader = 0;
  };

  std::vector<History> elements_;
  std::int64_t epoch_ = 0;
  std::int64_t block_start_ = 0;
};

}  // namespace frit::simulator
