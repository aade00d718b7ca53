// The corners of the GPU schedule. Any device must get them right.

#include <array>

#include "tests/cuda/inputs.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Tensors = std::vector<Tensor>;

/// A matrix whose first element is `shift` elements past an aligned address.
Tensor shifted(std::int64_t rows, std::int64_t columns, std::int64_t shift, DType dtype = DType::f32) {
  return reshape(slice(whole_numbers({(rows * columns) + shift}, dtype), 0, shift), {rows, columns});
}

TEST_CASE("a map writes every element and no other, at any length and alignment", "[device][schedule]") {
  const DType dtype = GENERATE(DType::u8, DType::f16, DType::f32, DType::f64);
  for (const std::int64_t length : {1, 3, 16, 33, 2048, 2049, 5000}) {
    for (const std::int64_t shift : {0, 1}) {
      CAPTURE(name_of(dtype), length, shift);
      const Tensor x = shifted(1, length, shift, dtype);
      check_against_reference([&]() -> Tensors {
        const Tensor padded = whole_numbers({length + 32}, dtype);
        assign(slice(padded, 0, 16, 16 + length), (select(x, 0, 0) * 3) + 1);
        return {padded, x > 1};
      });
    }
  }
}

TEST_CASE("a map finds its place along axes that do not merge", "[device][schedule]") {
  const Tensor x = whole_numbers({7, 6, 13, 24});
  for (const std::int64_t width : {3, 8, 21}) {
    CAPTURE(width);
    const Tensor part = slice(slice(slice(x, 3, 0, width), 2, 0, to_end, 2), 1, 1);
    const Tensor row = whole_numbers({width});
    check_against_reference(
        [&]() -> Tensors { return {flip(part, 0) + row, permute(part, {3, 1, 0, 2}) * 2}; });
  }
}

TEST_CASE("a launch of many blocks covers its whole space", "[device][schedule]") {
  const Tensor numbers = arange(300'001, DType::i32, device());
  const std::vector<std::int32_t> doubled = (numbers + numbers).to_vector<std::int32_t>();
  std::vector<std::int32_t> expected(300'001);
  for (std::int32_t i = 0; i < std::ssize(expected); ++i) expected[i] = 2 * i;
  CHECK((doubled == expected));
}

TEST_CASE("every form reaches a few elements that lie beyond 2^31", "[device][schedule]") {
  constexpr std::int64_t far = std::int64_t{1} << 31;
  {
    const TensorHandle storage = client().create_empty_handle(far + 16);
    const Tensor last(storage, DType::u8, {{4}, {1}, far + 12});
    const Tensor apart(storage, DType::u8, {{2, 2}, {far, 1}, 0});
    assign(last, 0);
    assign(apart, tensor({1, 2, 3, 4}, {2, 2}, DType::u8));
    client().sync();
    CHECK(values((last + 1) * 3) == Values{3, 3, 3, 3});
    CHECK(values(max(apart, 1)) == Values{2, 4});
    CHECK(values(max(apart, 0)) == Values{3, 4});
    CHECK(values(matmul(apart, apart)) == Values{7, 10, 15, 22});
    const Tensor all(storage, DType::u8, Layout::contiguous({far + 16}));
    CHECK(values(gather(all, 0, vector({far + 1, 0}, DType::i64))) == Values{4, 1});
  }
  client().sync();
  trim_memory(device());
}

TEST_CASE("rows of every class reduce, and are passed over again", "[device][schedule]") {
  for (const std::int64_t length : {2, 5, 32, 127, 128, 129, 260, 1024, 1025, 3000, 8192, 8193, 20'000}) {
    const std::int64_t rows = length < 1000 ? 37 : 3;
    CAPTURE(length);
    const Tensor x = whole_numbers({rows, length});
    const Tensor gain = whole_numbers({length});
    check_against_reference([&]() -> Tensors { return {sum(x * gain, 1), max(x - 9, 1), min(x + 9, 1)}; });
    check_against_reference([&]() -> Tensors { return {softmax(x), layer_norm(x, gain, gain)}; }, 1e-5);
  }
}

TEST_CASE("rows combine values of every width", "[device][schedule]") {
  const DType dtype = GENERATE(DType::boolean, DType::i8, DType::u16, DType::bf16, DType::i64, DType::f64);
  for (const std::int64_t length : {48, 2000}) {
    CAPTURE(name_of(dtype), length);
    const Tensor x = whole_numbers({5, length}, dtype);
    check_against_reference([&]() -> Tensors { return {sum(x, 1), min(x, 1), argmax(x, 1)}; });
  }
}

TEST_CASE("the order of a reduction does not depend on alignment", "[device][schedule]") {
  const std::int64_t length = GENERATE(64, 4096, 12'000);
  const Tensor aligned = sin(whole_numbers({6, length}, DType::f32, -1000, 1000));
  const Tensor misaligned = shifted(6, length, 1);
  assign(misaligned, aligned);
  client().sync();
  for (const int axis : {0, 1}) {
    const HostData expected = sum(aligned, axis).read();
    CHECK((sum(misaligned, axis).read().bytes == expected.bytes));
  }
}

TEST_CASE("a row may span several axes, and be written in place", "[device][schedule]") {
  check_against_reference([]() -> Tensors {
    const Tensor x = slice(whole_numbers({5, 3, 9, 14}), 3, 0, 12);
    const Tensor totals = whole_numbers({5});
    totals += sum(x, {1, 2, 3});
    x -= max(x, {2, 3}, true);
    return {x, totals, sum(x, {0, 3})};
  });
}

TEST_CASE("a long reduction splits into parts of which the last is shorter", "[device][schedule]") {
  for (const std::int64_t length : {70'000, 70'003}) {
    const Tensor x = whole_numbers({length}, DType::f32, 1, 4);
    check_against_reference([&]() -> Tensors { return {sum(x)}; });
  }
  for (const std::int64_t width : {8, 13}) {
    const Tensor x = whole_numbers({1601, width}, DType::f32, 1, 4);
    check_against_reference([&]() -> Tensors { return {sum(x, 0), max(-x, 0)}; });
  }
}

TEST_CASE("threads share columns that are few, in teams of every size", "[device][schedule]") {
  const std::int64_t width = GENERATE(3, 12, 260);
  for (const std::int64_t length : {2, 9, 37, 1000}) {
    CAPTURE(width, length);
    check_against_reference([&]() -> Tensors {
      const Tensor x = whole_numbers({length, width});
      const Tensor totals = whole_numbers({width});
      totals += sum(x, 0);
      x -= max(x, 0, true);
      return {x, totals, argmin(x, 0), any(x < -7, 0)};
    });
  }
}

TEST_CASE("columns scan, scatter and gather", "[device][schedule]") {
  const std::int64_t width = GENERATE(1, 6, 64, 515);
  const Tensor x = whole_numbers({19, width});
  const Tensor index = whole_numbers({19, width}, DType::i32, 0, 4);
  check_against_reference([&]() -> Tensors {
    const Tensor totals = zeros({5, width}, DType::f32, device());
    const Tensor latest = zeros_like(totals);
    scatter_add(totals, 0, index, x);
    scatter(latest, 0, index, x);
    return {cumsum(x, 0), cummax(x, 1), totals, latest, sum(gather(x, 0, index), 1)};
  });
  check_against_reference([&]() -> Tensors { return {softmax(x, 0)}; }, 1e-6);
}

TEST_CASE("a bad index is reported from any lane, and a lane past the end reports none",
          "[device][schedule]") {
  const Tensor table = whole_numbers({10});
  std::vector<std::int32_t> places(23, 9);
  CHECK_NOTHROW(gather(table, 0, from_host(places, {23}, device())).read());
  places[GENERATE(0, 13, 22)] = 77;
  CHECK_THROWS_WITH(gather(table, 0, from_host(places, {23}, device())).read(), Catch::Contains("77"));
}

TEST_CASE("a generated contraction takes any strides and tails", "[device][schedule]") {
  const DType dtype = GENERATE(DType::f16, DType::f32, DType::f64);
  for (const auto [m, k, n] : {std::array<std::int64_t, 3>{8, 128, 512}, {17, 131, 33}, {2, 3, 2}}) {
    CAPTURE(name_of(dtype), m, k, n);
    const Tensor a = whole_numbers({m, k}, dtype);
    const Tensor b = whole_numbers({k, n}, dtype);
    const Tensor by_columns = transpose(whole_numbers({k, m}, dtype));
    const Tensor strided = slice(transpose(whole_numbers({2 * n, k}, dtype)), 1, -1, to_end, -2);
    check_against_reference([&]() -> Tensors { return {matmul(a, b), matmul(by_columns, strided)}; });
  }
}

TEST_CASE("a contraction may fold several axes", "[device][schedule]") {
  const Tensor windows = unsqueeze(unfold(whole_numbers({5, 40}), 1, 3, 1), 0);
  const Tensor weights = unsqueeze(whole_numbers({18, 5, 3}), 2);
  check_against_reference([&]() -> Tensors {
    return {client().register_op(Stream::current(),
                                 {.code = OpCode::contract, .inputs = {weights, windows}, .axes = 0b1010})};
  });
}

}  // namespace
}  // namespace frit::test
