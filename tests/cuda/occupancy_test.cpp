// Ops that are sequential by definition must still fill a GPU.

#include "tests/cuda/driver_calls.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

constexpr std::int64_t million = 1'000'000;

/// Three quarters of the work have to be in launches with a block for each multiprocessor. The others sort a
/// few thousand indices, or combine the results of blocks.
void check_fills_device(const char* name, std::int64_t most_kernels, const std::function<Tensor()>& op) {
  CAPTURE(name);
  client().sync();
  const Counters before = driver_counters();
  CHECK(kernels(op) <= most_kernels);
  const Counters after = driver_counters();
  CHECK((after.narrow_work - before.narrow_work) * 4 < after.work - before.work);
}

Tensor scattered(decltype(&scatter) write, const Dims& shape, const Tensor& index, const Tensor& values) {
  Tensor destination = zeros(shape, values.dtype(), device());
  write(destination, 0, index, values);
  return destination;
}

}  // namespace

TEST_CASE("sorts, scans, scatters and segments of a million elements fill the device", "[simulator]") {
  if (!is_simulated()) return;
  const Tensor x = sample({million});
  const Tensor bins = sample_indices({million}, 10);
  const Tensor rows = reshape(x, {8000, 125});
  const Tensor tokens = sample_indices({8000, 1}, 1000);
  check_fills_device("sort", 13, [&] { return sort(x); });
  check_fills_device("sort of short rows", 3, [&] { return sort(rows); });
  check_fills_device("top_k", 6, [&] { return top_k(x, 50).values; });
  check_fills_device("median", 48, [&] { return argselect(x, 0, vector({500'000}, DType::i64)); });
  check_fills_device("cumsum", 6, [&] { return cumsum(x, 0); });
  check_fills_device("cummax along rows", 1, [&] { return cummax(reshape(x, {250, 4000}), 1); });
  check_fills_device("flat_nonzero", 12, [&] { return flat_nonzero(x > 0); });
  check_fills_device("bincount", 2, [&] { return scattered(scatter_add, {10}, bins, bins); });
  const Tensor cuts = counting({999}, DType::i64) * 8;
  check_fills_device("segments of rows", 1, [&] { return segment_sum(rows, 0, cuts); });
  check_fills_device("segments of elements", 2, [&] { return segment_max(x, 0, cuts * 125); });
  for (const auto write : {scatter, scatter_add, scatter_multiply, scatter_max})
    check_fills_device("scatter of rows", 7, [&] { return scattered(write, {1000, 125}, tokens, rows); });
  if (!full()) return;
  const Tensor places = sample_indices({million}, million);
  check_fills_device("scatter of elements", 14, [&] { return scattered(scatter_add, {million}, places, x); });
}

TEST_CASE("the greatest 50 of a vocabulary take a few launches", "[device][schedule]") {
  const Tensor logits = sample({50'257});
  client().sync();
  CHECK(kernels([&] { return top_k(logits, 50).values; }) <= 5);
}

}  // namespace frit::test
