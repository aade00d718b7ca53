// What the CUDA back end adds to the schedule: copies, cuBLASLt and graphs. The results are checked on any
// device; which driver calls gave them, only on the simulator.

#include <numeric>

#include "tests/cuda/driver_calls.h"
#include "tests/cuda/inputs.h"
#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

/// Compares a spread of the product's elements with sums made on the host. The reference would take too long.
void check_product(const Tensor& product, const Tensor& a, const Tensor& b) {
  const std::vector<double> actual = to_doubles(product.read());
  const std::vector<double> left = to_doubles(a.read());
  const std::vector<double> right = to_doubles(b.read());
  const std::int64_t rows = a.size(-2);
  const std::int64_t depth = a.size(-1);
  const std::int64_t columns = b.size(-1);
  int wrong = 0;
  for (std::int64_t i = std::ssize(actual) - 1; i >= 0; i -= 101) {
    const std::int64_t right_start = (i / (rows * columns) * depth * columns) % std::ssize(right);
    double expected = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      expected += left[(i / columns * depth) + k] * right[right_start + (k * columns) + (i % columns)];
    }
    wrong += actual[i] == expected ? 0 : 1;
  }
  CHECK(wrong == 0);
}

Tensor signs(const Dims& shape, DType dtype = DType::f32) { return whole_numbers(shape, dtype, -1, 1); }

void check_library_calls(std::int64_t calls, const Tensor& a, const Tensor& b) {
  check_driver_calls(&Counters::library_calls, calls, [&] { check_product(matmul(a, b), a, b); });
}

TEST_CASE("copies of any size arrive whole while others are queued", "[device][cuda]") {
  std::vector<std::vector<std::int32_t>> sent;
  std::vector<Tensor> tensors;
  for (const std::int64_t count : {1, 700'000, 3, 600'000, 2'500'001, 77}) {
    std::vector<std::int32_t>& values = sent.emplace_back(count);
    std::iota(values.begin(), values.end(), count);
    tensors.push_back(from_host(values, {count}, device()));
    client().flush_queue();
  }
  for (std::size_t i = 0; i < sent.size(); ++i) CHECK((tensors[i].to_vector<std::int32_t>() == sent[i]));
}

TEST_CASE("a large product goes to the library in every float dtype", "[device][cuda]") {
  const DType dtype = GENERATE(DType::f16, DType::bf16, DType::f32, DType::f64);
  check_library_calls(1, signs({301, 330}, dtype), signs({330, 350}, dtype));
}

TEST_CASE("the library takes transposed, padded and misaligned matrices", "[device][cuda]") {
  const Tensor a = signs({301, 330});
  const Tensor b = signs({330, 350});
  check_library_calls(1, transpose(signs({330, 301})), b);
  check_library_calls(1, slice(signs({301, 340}), 1, 1, 331), transpose(signs({350, 330})));
  check_driver_calls(&Counters::library_calls, 1, [&] {
    const Tensor by_columns = transpose(empty({350, 301}, DType::f32, device()));
    assign(by_columns, matmul(a, b));
    check_product(by_columns, a, b);
  });
}

TEST_CASE("the library takes batches in one call, and a generated kernel those that it cannot",
          "[device][cuda]") {
  check_library_calls(1, signs({3, 4, 150, 260}), signs({3, 4, 260, 73}));
  check_library_calls(1, slice(signs({12, 151, 260}), 1, 1), signs({260, 73}));
  check_library_calls(0, transpose(signs({3, 150, 4, 260}, DType::f16), 1, 2),
                      signs({3, 4, 260, 73}, DType::f16));
}

TEST_CASE("the library adds a bias, rounds and rectifies, and keeps a NaN", "[device][cuda]") {
  const DType dtype = GENERATE(DType::bf16, DType::f32);
  const Tensor x = signs({2, 150, 330}, dtype);
  const Tensor weight = signs({350, 330}, dtype);
  const Tensor bias = whole_numbers({350}, dtype);
  assign(slice(bias, 0, 7, 8), not_a_number);
  const Tensor product = matmul(x, transpose(weight));
  client().sync();
  const HostData expected = relu(product + bias).read();
  check_driver_calls(&Counters::library_calls, 1, [&] {
    const Stats work = count([&] {
      const Tensor result = relu(linear(x, weight, bias));
      CHECK(relative_error(result.read(), expected) == 0);
      return std::vector{result};
    });
    CHECK(work.kernels_launched == 1);
  });
}

TEST_CASE("the library uses TF32 only where that is allowed", "[device][cuda]") {
  const Tensor a = signs({260, 256});
  const Tensor b = signs({256, 512});
  check_driver_calls(&Counters::tensor_core_work, 0, [&] { check_library_calls(1, a, b); });
  const PrecisionGuard precision(Precision::tf32);
  check_driver_calls(&Counters::tensor_core_work, 1, [&] { check_library_calls(1, a, b); });
}

TEST_CASE("a large product with strides that the library lacks is generated", "[device][cuda]") {
  check_library_calls(0, flip(signs({260, 256}, DType::f16), 0), signs({256, 512}, DType::f16));
}

TEST_CASE("multiply while the library fails, and after", "[.child]") {
  const Tensor a = signs({260, 256}, DType::f16);
  const Tensor b = signs({256, 512}, DType::f16);
  check_library_calls(0, a, b);
  unsetenv("FRIT_SIMULATOR_BLAS_REFUSES");  // NOLINT(concurrency-mt-unsafe): the server is idle
  check_library_calls(1, slice(a, 0, 1), b);
}

TEST_CASE("a generated kernel stands in for the library, but not for good", "[.simulator]") {
  for (const std::string step : {"start", "multiply"}) {
    const ChildResult child =
        run_child("multiply while the library fails*", {"FRIT_SIMULATOR_BLAS_REFUSES=" + step});
    CHECK(child.status == 0);
    CHECK_THAT(child.output, Catch::Contains("a matrix product runs without cuBLASLt"));
  }
}

TEST_CASE("load a kernel while the pool has all the memory", "[.child]") {
  constexpr std::int64_t mebibyte = 1 << 20;
  const Tensor x = vector({1, 2});
  const std::vector<std::byte> bytes(100 * mebibyte);
  client().upload(bytes);
  CHECK_THROWS_WITH(std::vector({client().upload(bytes), client().upload(bytes)}),
                    Catch::Contains("out of memory"));
  client().upload(bytes);
  client().sync();
  // The host program takes the headroom.
  const auto take_the_rest = [](const OperationContext&) {
    std::size_t free = 0;
    std::size_t total = 0;
    std::uint64_t address = 0;
    reinterpret_cast<int (*)(std::size_t*, std::size_t*)>(driver_symbol("cuMemGetInfo_v2"))(&free, &total);
    reinterpret_cast<int (*)(std::uint64_t*, std::size_t)>(driver_symbol("cuMemAlloc_v2"))(&address, free);
  };
  client().register_op(Stream::current(), {"take the rest", {}, {x}}, take_the_rest);
  x *= 3;
  CHECK(values(x) == Values{3, 6});
}

TEST_CASE("tensors leave headroom, and the pool gives way to a kernel", "[.simulator]") {
  const ChildResult child = run_child("load a kernel while the pool*", {"FRIT_SIMULATOR_MEBIBYTES=256"});
  CAPTURE(child.output);
  CHECK(child.status == 0);
}

TEST_CASE("multiply two large matrices", "[.child]") {
  check_library_calls(1, signs({260, 256}), signs({256, 512}));
}

TEST_CASE("the version of the library is one that the driver can run", "[.simulator]") {
  for (const std::string major : {"12", "13"}) {
    const ChildResult child = run_child("multiply two large matrices",
                                        {"FRIT_SIMULATOR_DRIVER_VERSION=" + major + "080", "LD_DEBUG=files"});
    CHECK(child.status == 0);
    CHECK(child.output.find("file=libcublasLt.so." + major) != std::string::npos);
  }
  CHECK_THAT(run_child("multiply two large matrices", {"FRIT_SIMULATOR_DRIVER_VERSION=12000"}).output,
             Catch::Contains("the NVIDIA driver has CUDA 12.0, and Frit needs 12.1 or later"));
}

/// Three kernels that cannot fuse.
Tensor chain(const Tensor& x, const Tensor& weights, double scale) {
  return matmul(matmul(matmul(x, weights), weights), weights) * scale;
}

TEST_CASE("a hot plan replays as a graph with new pointers, scalars and sizes", "[device][cuda]") {
  const Tensor weights = signs({20, 20});
  std::vector<Tensor> held;
  const auto run = [&](std::int64_t rows, double scale) {
    const Tensor x =
        held.emplace_back(whole_numbers({rows, 20}, DType::f32, -2, static_cast<int>(held.size())));
    const Stats counts = count([&] { return std::vector{held.emplace_back(chain(x, weights, scale))}; });
    const ModeGuard guard(ExecutionMode::reference);
    CHECK(relative_error(held.back().read(), chain(x, weights, scale).read()) == 0);
    return counts;
  };
  for (int warm_up = 0; warm_up < 4; ++warm_up) run(9, 2);
  for (const auto& [rows, scale] : {std::pair(9, 3.0), {9, 0.5}, {40, 7.0}}) {
    const Stats counts = run(rows, scale);
    CHECK(counts.compiles == 0);
    const bool has_node_graphs = device().type == DeviceType::cuda || device().type == DeviceType::rocm;
    if (has_node_graphs && rows == 9) CHECK(counts.graph_replays == 1);
  }
}

TEST_CASE("a replay patches only the nodes that changed", "[device][cuda]") {
  const Tensor x = signs({9, 20});
  const Tensor weights = signs({20, 20});
  const Tensor result = empty_like(x);
  const auto run = [&](double scale) {
    assign(result, chain(x, weights, scale));
    client().sync();
  };
  for (int warm_up = 0; warm_up < 5; ++warm_up) run(1);
  const std::vector<double> once = to_doubles(result.read());
  check_driver_calls(&Counters::graph_launches, 1, [&] { run(1); });
  check_driver_calls(&Counters::direct_launches, 0, [&] { run(1); });
  check_driver_calls(&Counters::patched_nodes, 0, [&] { run(1); });
  check_driver_calls(&Counters::patched_nodes, 1, [&] { run(-1); });
  CHECK(to_doubles((-result).read()) == once);
}

TEST_CASE("library calls are part of one graph, which follows their addresses and shapes", "[device][cuda]") {
  const Tensor small = signs({8, 8});
  std::vector<Tensor> held;
  for (const std::int64_t depth : {330, 330, 330, 330, 330, 331, 330}) {
    const Tensor wide = signs({8, depth});
    const Tensor b = held.emplace_back(signs({depth, 350}));
    const Tensor x = whole_numbers({301, 8}, DType::f32, -1, static_cast<int>(held.size()));
    const Counters before = driver_counters();
    const Tensor a = matmul(matmul(x, small), wide);
    const Tensor product = matmul(a, b);
    const Tensor negated = -product;
    client().sync();
    const Counters after = driver_counters();
    if (is_simulated() && held.size() > 3) {
      CHECK(after.library_calls - before.library_calls == (device().type == DeviceType::cuda ? 1 : 0));
      CHECK(after.graph_launches - before.graph_launches == 1);
      CHECK(after.direct_launches == before.direct_launches);
    }
    check_product(product, a, b);
    CHECK(relative_error((-negated).read(), product.read()) == 0);
  }
}

TEST_CASE("a graph follows a launch that moves between the library and a generated kernel",
          "[device][cuda]") {
  const Tensor a = signs({260, 256}, DType::f16);
  const Tensor b = signs({256, 512}, DType::f16);
  const Tensor x = signs({9, 20});
  const Tensor weights = signs({20, 20});
  const std::vector<double> expected = to_doubles(chain(x, weights, 1).read());
  const Tensor product = matmul(a, b);
  client().sync();
  for (const int floor : {0, 0, 0, 0, 1, 0}) {
    check_driver_calls(&Counters::library_calls, floor == 0 ? 1 : 0, [&] {
      const Tensor floored = maximum(matmul(a, b), floor);
      CHECK(to_doubles(chain(x, weights, 1).read()) == expected);
      CHECK(relative_error(floored.read(), maximum(product, floor).read()) == 0);
    });
  }
}

}  // namespace
}  // namespace frit::test
