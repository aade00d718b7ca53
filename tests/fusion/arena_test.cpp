#include <frit/frit.h>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

/// The memory that is in use while a window's kernels run, beyond what it leaves.
std::int64_t scratch_bytes(const std::function<Tensor()>& program) {
  client().sync_all();
  trim_memory(device());
  const Tensor result = program();
  client().sync_all();
  return allocator_stats(device()).pool_bytes;
}

/// A value that must be stored, since a scan both writes and reads it.
Tensor stored(const Tensor& x) { return cumsum(x, 0); }

}  // namespace

TEST_CASE("scratch takes little more than the most that is alive at once", "[device][fusion]") {
  constexpr std::int64_t columns = 256;
  const Tensor x = counting({64, columns}) / 1e6;
  // Each value has another size, so none can take over another's block. Two are alive at a time.
  const auto shrinking = [&] {
    Tensor y = x;
    for (int step = 0; step < 16; ++step) y = stored(slice(y, 0, 1));
    return sum(y, 0);
  };
  const auto growing = [&] {
    Tensor y = slice(x, 0, 16);
    for (int step = 0; step < 16; ++step) y = stored(pad(y, {1, 0}, {0, 0}));
    return sum(y, 0);
  };
  for (const std::function<Tensor()>& program : {std::function<Tensor()>(shrinking), {growing}}) {
    check_against_reference([&] { return std::vector{program()}; }, 1e-5);
    const std::int64_t bytes = scratch_bytes(program);
    CHECK(bytes > 48 * columns * 4);
    CHECK(bytes < 4 * 64 * columns * 4);
  }
}

TEST_CASE("plans of many sizes leave one block of scratch between them", "[device][fusion]") {
  const Tensor x = counting({64, 256}) / 1e6;
  const auto sum_of_rows = [&](int rows) { return sum(stored(slice(x, 0, 0, rows)), 0); };
  const std::int64_t largest = scratch_bytes([&] { return sum_of_rows(64); });
  std::vector<Tensor> sums;
  const auto in_windows = [&] {
    for (const int rows : {16, 40, 64, 48, 8}) {
      sums.push_back(sum_of_rows(rows));
      client().sync();
    }
    return Tensor();
  };
  CHECK(scratch_bytes(in_windows) == largest);
  const AllocatorStats memory = allocator_stats(device());
  CHECK(memory.bytes_in_use + memory.pool_bytes == memory.bytes_reserved);
}

TEST_CASE("a plan's arena holds for other sizes", "[device][fusion]") {
  // Which of the two values is the larger changes, and with it the best layout.
  for (const auto& [rows, columns] : {std::pair(5, 300), {300, 5}, {70, 71}}) {
    check_against_reference(
        [&] {
          const Tensor tall = stored(counting({rows, 7}) / 1e3);
          const Tensor wide = stored(counting({7, columns}) / 1e3);
          return std::vector{sum(stored(matmul(tall, wide)), 0), sum(stored(flip(tall, 0)), 0)};
        },
        1e-5);
  }
}

}  // namespace frit::test
