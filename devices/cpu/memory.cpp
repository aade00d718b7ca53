#include "devices/cpu/memory.h"

#include <bit>
#include <cstdlib>
#include <memory>
#include <new>

#include <pthread.h>
#include <sys/mman.h>

#include "support/arithmetic.h"

namespace frit::devices::cpu {
namespace {

constexpr std::int64_t huge_page = 2 << 20;
constexpr std::int64_t alignment = MemorySource::alignment;

}  // namespace

void prefer_huge_pages(std::span<std::byte> memory) {
  void* start = memory.data();
  std::size_t bytes = memory.size();
  if (std::align(huge_page, huge_page, start, bytes) != nullptr)
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
}

void* HostMemory::reserve(std::int64_t bytes) {
  if (bytes < huge_page) return std::aligned_alloc(alignment, round_up(bytes, alignment));
  // Map a huge page too much, and give back what lies outside the aligned part.
  const std::int64_t length = round_up(bytes, huge_page);
  void* mapping =
      mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<std::intptr_t>(mapping);
  const std::int64_t lead = round_up(address, huge_page) - address;
  char* data = static_cast<char*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(data + length, huge_page - lead);
  prefer_huge_pages(std::as_writable_bytes(std::span(data, bytes)));
  return data;
}

void HostMemory::unreserve(void* data, std::int64_t bytes) noexcept {
  if (bytes < huge_page) {
    std::free(data);
  } else {
    munmap(data, round_up(bytes, huge_page));
  }
}

std::byte* thread_scratch(std::int64_t bytes) {
  // A key's destructor runs after those of all thread-local and static objects, which may still launch
  // kernels.
  static const pthread_key_t owner = [] {
    pthread_key_t key = 0;
    if (pthread_key_create(&key, std::free) != 0) throw std::bad_alloc();
    return key;
  }();
  thread_local std::int64_t capacity = 0;
  void* data = pthread_getspecific(owner);
  if (data == nullptr || bytes > capacity) {
    const auto grown = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(bytes + alignment));
    void* larger = std::aligned_alloc(alignment, grown);
    if (larger == nullptr) throw std::bad_alloc();
    std::free(std::exchange(data, larger));
    pthread_setspecific(owner, data);
    capacity = grown;
  }
  return static_cast<std::byte*>(data);
}

}  // namespace frit::devices::cpu
