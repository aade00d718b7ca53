#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace frit::simulator {

using Word = std::uint64_t;

/// For each stream, by number: how many pieces of its work are certain to be over at some point.
using Clock = std::map<int, std::int64_t>;

/// Puts `clock` after `other` too.
void merge(Clock& clock, const Clock& other);

enum class Touch : std::uint8_t { none, read, write };

/// An address space of the device. Allocations lie far apart, start out poisoned, and never reuse an address.
class Memory {
 public:
  Memory(Word first_address, Word gap) : next_(first_address), gap_(gap) {}

  /// `owner` is a context, or null for memory that any may use.
  Word allocate(std::size_t bytes, const void* owner = nullptr);
  /// At an address that the host can use too.
  std::byte* allocate_pinned(std::size_t bytes);
  bool is_pinned(Word address, std::size_t bytes) const;
  void free(Word address);
  std::size_t bytes_in_use() const { return bytes_in_use_; }
  /// Past every address.
  Word end() const { return next_; }

  /// Throws unless the bytes lie in one allocation.
  std::byte* find(Word address, std::size_t bytes, Touch touch = Touch::none) {
    if (recent_ == nullptr || !recent_->holds(address, bytes)) recent_ = &search(address, bytes);
    if (touch > recent_->touch) {
      if (recent_->touch == Touch::none) touched_.push_back(recent_);
      recent_->touch = touch;
    }
    return recent_->data.get() + (address - recent_->start);
  }

  /// Throws if the work that is running has touched memory of another context.
  void check_owner(const void* context);
  void allow_any_owner() { is_any_owner_allowed_ = true; }
  const void* owner_of(Word address) { return search(address, 1).owner; }

  /// Ends a piece of work, which `clock` counts as its stream's last. Throws if another stream has used an
  /// allocation that it touched, one of them to write, and nothing ordered the two.
  void check_order(int stream, const Clock& clock);

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  struct Allocation {
    Word start = 0;
    const void* owner = nullptr;
    std::unique_ptr<std::byte, Free> data;
    std::size_t size = 0;
    Touch touch = Touch::none;  ///< By the work that is running.
    Clock writes;
    Clock uses;

    bool holds(Word address, std::size_t bytes) const {
      const Word offset = address - start;
      return offset < size && bytes <= size - offset;
    }
    bool is_pinned() const { return start == std::bit_cast<Word>(data.get()); }
  };

  static Allocation make(std::size_t bytes);
  Allocation& search(Word address, std::size_t bytes);

  std::map<Word, Allocation> allocations_;
  Allocation* recent_ = nullptr;
  std::vector<Allocation*> touched_;
  bool is_any_owner_allowed_ = false;  ///< For the work that is running.
  Word next_;
  Word gap_;
  std::size_t bytes_in_use_ = 0;
};

/// Finds races on shared memory: two threads that touch an element with no barrier between them, one of them
/// to write it. Also reads of what the block has not written.
class RaceCheck {
 public:
  /// In place of a thread: more than one.
  static constexpr int several = -1;

  /// No access of the block is smaller than `granule` bytes.
  void start_block(std::size_t bytes, int granule);
  void pass_barrier() { ++epoch_; }
  void read(Word address, std::size_t bytes, int thread);
  void write(Word address, std::size_t bytes, int thread);
  /// Nobody may use the bytes until that thread has finished its copy.
  void start_copy(Word address, std::size_t bytes, int thread);
  void finish_copy(Word address, std::size_t bytes);

 private:
  struct History {
    std::int64_t written_at = 0;
    std::int64_t read_at = 0;
    int writer = 0;
    int reader = 0;
    bool is_copying = false;
  };

  std::span<History> histories(Word address, std::size_t bytes) {
    return std::span(elements_).subspan(address >> shift_, bytes >> shift_);
  }

  std::vector<History> elements_;
  int shift_ = 0;
  std::int64_t epoch_ = 0;
  std::int64_t block_start_ = 0;
};

}  // namespace frit::simulator
