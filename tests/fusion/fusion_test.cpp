#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Checks the values, and returns the number of kernels.
std::int64_t checked_kernels(const std::function<Tensors()>& program) {
  check_against_reference(program, 1e-5);
  return count(program).kernels_launched;
}

std::int64_t allocations(const std::function<void()>& work) {
  client().sync_all();
  const std::int64_t before = allocator_stats(device()).num_allocs;
  work();
  client().sync_all();
  return allocator_stats(device()).num_allocs - before;
}

/// The products of the last axis with itself, summed over the first two.
Tensor gram_matrix(const Tensor& x) {
  return client().register_op(
      Stream::current(),
      {.code = OpCode::contract, .inputs = {unsqueeze(x, 2), unsqueeze(x, 3)}, .axes = 0b11});
}

}  // namespace

TEST_CASE("elementwise ops fuse through views and broadcasts", "[device][fusion]") {
  const Tensor x = sample({6, 20});
  const Tensor row = sample({20}, DType::f32, 1);
  CHECK(checked_kernels([&] { return Tensors{tanh(x * row + 1) - x}; }) == 1);
  CHECK(checked_kernels([&] { return Tensors{transpose(exp(x + row)) * 2}; }) == 1);
  CHECK(checked_kernels([&] { return Tensors{reshape(exp(x + row), {2, 3, 4, 5}) * 2}; }) == 1);
  CHECK(checked_kernels([&] { return Tensors{reshape(exp(x + row), {-1}) * 2}; }) == 1);
  CHECK(checked_kernels([&] { return Tensors{flip(slice(exp(x + row), 1, 3, 17, 2), 0) * 2}; }) == 1);
  CHECK(checked_kernels([&] { return Tensors{x * (row + 1)}; }) == 1);
  // Each exponential would be computed for every row.
  CHECK(checked_kernels([&] { return Tensors{x * exp(row)}; }) == 2);
  // Rows of 24 do not line up with rows of 20, and the row vector keeps the axes from being joined.
  CHECK(checked_kernels([&] { return Tensors{reshape(exp(x + row), {5, 24}) * sample({24})}; }) == 2);
}

TEST_CASE("maps that threads divide match the reference", "[device][fusion]") {
  const Tensor x = sample({301, 263});
  const Tensor y = sample({263, 301}, DType::f32, 1);
  check_against_reference([&] { return Tensors{x * 3 + reshape(y, {301, 263}) * x - 1}; });
  check_against_reference([&] { return Tensors{transpose(x) * y + arange(301, DType::f32, device())}; });
}

TEST_CASE("transposed loads and stores match the reference at every element size", "[device][fusion]") {
  for (const DType dtype : {DType::u8, DType::bf16, DType::f32, DType::i64}) {
    for (const Dims& shape : {Dims{2, 3, 5}, Dims{3, 17, 35}, Dims{2, 131, 9}, Dims{1, 150, 270}}) {
      if (device() != Device::cpu() && shape[2] > 100 && !full()) continue;
      CAPTURE(name_of(dtype), to_string(shape));
      const Tensor x = sample(shape, dtype);
      const Tensor across = permute(sample({shape[0], shape[2], shape[1]}, dtype, 1), {0, 2, 1});
      const Tensor reversed = permute(sample({shape[2], shape[1], shape[0]}, dtype, 2), {2, 1, 0});
      check_against_reference([&] { return Tensors{x + across - flip(reversed, 2)}; });
      check_against_reference([&] {
        const Tensor turned = transpose(clone(transpose(x)));
        const Tensor sum = turned + x;
        assign(turned, sum);
        return Tensors{turned, sum};
      });
    }
  }
}

TEST_CASE("one kernel has several outputs", "[device][fusion]") {
  const Tensor x = sample({7, 33});
  CHECK(checked_kernels([&] {
          const Tensor shared = exp(x);
          return Tensors{shared, shared + 1, shared * x};
        }) == 1);
  CHECK(checked_kernels([&] { return Tensors{sin(x), cos(x)}; }) == 1);
  CHECK(checked_kernels([&] { return Tensors{sum(x, 1), max(x, 1), x * 2}; }) == 1);
}

TEST_CASE("reductions on any axes take their prologue and epilogue", "[device][fusion]") {
  const Tensor x = sample({5, 6, 37});
  for (const Dims& axes : {Dims{0}, Dims{1}, Dims{2}, Dims{0, 1}, Dims{0, 2}, Dims{1, 2}, Dims{0, 1, 2}}) {
    CAPTURE(to_string(axes));
    CHECK(checked_kernels([&] { return Tensors{sqrt(sum(exp(x) * 2, axes) + 1)}; }) == 1);
  }
}

TEST_CASE("a row with several reductions is one kernel", "[device][fusion]") {
  const Tensor x = sample({5, 6, 37});
  for (int axis = 0; axis < 3; ++axis) CHECK(checked_kernels([&] { return Tensors{softmax(x, axis)}; }) == 1);
  CHECK(checked_kernels([&] {
          const Tensor center = mean(x, 2, true);
          const Tensor scale = rsqrt(mean(square(x - center), 2, true) + 1e-5);
          return Tensors{(x - center) * scale, center, scale};
        }) == 1);
}

TEST_CASE("a value that is constant along a line of the row serves several stages", "[device][fusion]") {
  const Tensor x = sample({3, 5, 37});
  const Tensor per_line = sample({3, 5, 1}, DType::f32, 1);
  CHECK(checked_kernels([&] {
          const Tensor shift = per_line + 1;
          return Tensors{(x - max(x + shift, {1, 2}, true)) * shift};
        }) == 1);
}

TEST_CASE("long reductions are split, with a short last part", "[device][fusion]") {
  const Tensor x = sample({2, 70'001});
  CHECK(checked_kernels([&] { return Tensors{sum(abs(x), 1) * 2, abs(x)}; }) == 2);
  const Tensor tall = sample({2051, 9});
  CHECK(checked_kernels([&] { return Tensors{sum(abs(tall), 0), min(tall, 0)}; }) == 2);
}

TEST_CASE("a sum of many equal terms does not stall", "[device][fusion][large]") {
  const std::int64_t length = (1 << 25) + 64;
  CHECK(sum(ones({length}, DType::f32, device())).item<float>() == static_cast<float>(length));
}

TEST_CASE("long sums stay accurate however their axes lie", "[device][fusion][large]") {
  constexpr std::int64_t length = 1 << 22;
  const Tensor tenths = full({2, length + 1, 2}, 0.1, DType::f32, device());
  client().sync();
  const Tensor x = slice(tenths, 1, 0, length);
  const auto near = [](double expected) { return Approx(expected).epsilon(2e-4); };
  CHECK(values(sum(x, {0, 1}))[1] == near(0.2 * length));
  CHECK(values(sum(x))[0] == near(0.4 * length));

  CHECK(values(gram_matrix(x))[2] == near(0.02 * length));

  // The second sum reads the first at every element, which must not make one long unsplit kernel.
  const auto twice = [&] {
    const Tensor total = sum(tenths);
    return total * 2 + sum(tenths * total);
  };
  const double total = 0.4 * (length + 1);
  CHECK(values(twice())[0] == near((2 * total) + (total * total)));
}

TEST_CASE("sums over a short axis and a long one match the reference", "[device][fusion]") {
  const Tensor x = slice(sample({2, 1100, 3}), 1, 1);
  check_against_reference([&] { return Tensors{sum(abs(x), {0, 1})}; }, 1e-5);
  check_against_reference([&] { return Tensors{gram_matrix(x)}; }, 1e-5);
}

TEST_CASE("a matmul takes its prologue and epilogue", "[device][fusion]") {
  const Tensor a = sample({19, 23});
  const Tensor b = sample({23, 70}, DType::f32, 1);
  const Tensor bias = sample({70}, DType::f32, 2);
  CHECK(checked_kernels([&] { return Tensors{gelu(matmul(a * 0.5, b + 1) + bias)}; }) == 1);
  CHECK(checked_kernels([&] {
          const Tensor product = matmul(a, b);
          return Tensors{product, clone(transpose(relu(product)))};
        }) == 1);
  CHECK(checked_kernels([&] { return Tensors{matmul(select(a, 0, 3), b) + bias}; }) == 1);
  CHECK(checked_kernels([&] { return Tensors{matmul(a, b) + matmul(a * 2, b)}; }) == 2);
}

TEST_CASE("matmuls of every layout and blocking match the reference", "[device][fusion]") {
  const auto operand = [](std::int64_t rows, std::int64_t columns, int layout, DType dtype) {
    if (layout == 2) return strided_sample({rows, columns}, dtype);
    return layout == 0 ? sample({rows, columns}, dtype) : transpose(sample({columns, rows}, dtype));
  };
  std::size_t index = 0;
  for (const auto [m, k, n] :
       {std::array{2, 5, 3}, {7, 33, 80}, {50, 17, 67}, {13, 1030, 18}, {9, 140, 530}}) {
    for (int layouts = 0; layouts < 9; ++layouts) {
      for (const DType dtype : {DType::f32, DType::f64, DType::bf16}) {
        if (!is_sampled(index++, 7)) continue;
        CAPTURE(m, k, n, layouts, name_of(dtype));
        const Tensor a = operand(m, k, layouts / 3, dtype);
        const Tensor b = operand(k, n, layouts % 3, dtype);
        check_against_reference([&] { return Tensors{matmul(a, b)}; }, tolerance_for(dtype));
      }
    }
  }
}

TEST_CASE("a gather fuses with its index and its readers", "[device][fusion]") {
  const Tensor table = sample({11, 40});
  const Tensor index = sample_indices({6}, 10);
  CHECK(checked_kernels([&] { return Tensors{layer_norm(embedding(table, index + 1) * 2)}; }) == 1);
}

TEST_CASE("writes go through views", "[device][fusion]") {
  const Tensor out = zeros({4}, DType::f32, device());
  assign(flip(out, 0), 3 * flip(vector({1, 2, 3, 4}), 0));
  CHECK(values(out) == Values{3, 6, 9, 12});

  const Tensor x = counting({8});
  const auto update = [&] {
    slice(x, 0, 2, 6) += 10;
    slice(x, 0, 2, 6) *= 2;
    return Tensors{};
  };
  CHECK(count(update).kernels_launched == 1);
  CHECK(values(x) == Values{0, 1, 24, 26, 28, 30, 6, 7});
}

TEST_CASE("a queued read sees the value from before a later write", "[device][fusion]") {
  const Tensor x = vector({1, 2, 3});
  const Tensor y = x + 1;
  assign(slice(x, 0, 1), 50);
  const Tensor z = x + 1;
  assign(x, 0);
  CHECK(values(y) == Values{2, 3, 4});
  CHECK(values(z) == Values{2, 51, 51});
  CHECK(values(x) == Values{0, 0, 0});
}

TEST_CASE("a view feeds a reduction", "[device][fusion]") {
  const Tensor x = transpose(tensor({1, 2, 3, 5, 8, 11}, {2, 3}));
  const Tensor means = mean(x, 1);
  const Tensor variances = variance(x, 1);
  CHECK(values(means) == Values{3, 5, 7});
  CHECK(values(variances) == Values{4, 9, 16});
}

TEST_CASE("empty tensors are ordinary", "[device][fusion]") {
  const Tensor x = zeros({3, 0}, DType::f32, device());
  const Tensor rows = sum(x + 1, 1);
  const Tensor columns = sum(x, 0);
  const Tensor product = matmul(x, transpose(x)) + 2;
  CHECK(values(rows) == Values{0, 0, 0});
  CHECK(columns.read().shape == Dims{0});
  CHECK(values(product) == Values(9, 2));
}

TEST_CASE("dropped values take no memory, and dying inputs give theirs", "[device][fusion]") {
  Tensor x = counting({1000});
  const Tensor kept = counting({1000});
  Tensor result;
  CHECK(count([&] { return exp(kept), Tensors{}; }).kernels_launched == 0);
  CHECK(allocations([&] { result = (kept + 1) * 2 - kept; }) == 1);
  CHECK(allocations([&] { x = (x + 1) * 2; }) == 0);
  CHECK(allocations([&] { x += kept; }) == 0);
  CHECK(allocations([&] { assign(slice(x, 0, 1, 3), -1); }) == 0);
  // The input is read at other places than those being written.
  CHECK(allocations([&] { x = flip(x, 0) + 1; }) == 1);
  CHECK(values(slice(x, 0, 996)) == Values{12, 0, 0, 3});
}

TEST_CASE("the end of a row is written whole, and nothing past it", "[device][fusion]") {
  for (const DType dtype : {DType::u8, DType::f32, DType::f64}) {
    check_against_reference([&] {
      std::vector<Tensor> matrices;
      for (std::int64_t length = 2; length < 40; ++length) {
        matrices.push_back(sample({3, 41}, dtype));
        assign(slice(matrices.back(), 1, 0, length), sample({3, length}, dtype, 1) + 1);
      }
      return matrices;
    });
  }
}

TEST_CASE("indices beyond 2^31 work", "[device][fusion][large]") {
  const std::int64_t length = (std::int64_t{1} << 31) + 16;
  Tensor x = zeros({length}, DType::u8, device());
  client().sync();
  x = (x + 1) * 3;
  CHECK(values(slice(x, 0, length - 3) + 0) == Values{3, 3, 3});
  CHECK(min(x).item<std::uint8_t>() == 3);
  x = {};
  client().sync();
  trim_memory(device());
}

}  // namespace frit::test
