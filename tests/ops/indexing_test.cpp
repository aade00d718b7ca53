#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using enum DType;

TEST_CASE("gather, index_select and embedding pick by position", "[device][ops]") {
  const Tensor x = counting({3, 2});
  CHECK(text(gather(x, 0, tensor({2, 0, 1, 1}, {2, 2}, u8))) == "f32[2,2] 4 1 2 3");
  CHECK(text(gather(x, -1, tensor({1}, {1, 1}, i32))) == "f32[3,1] 1 3 5");
  CHECK(text(index_select(x, 1, tensor({1, 0, 0, 0}, {2, 2}, i64))) == "f32[3,2,2] 1 0 0 0 3 2 2 2 5 4 4 4");
  CHECK(text(index_select(x, 0, tensor({1}, {}, i64))) == "f32[2] 2 3");
  CHECK(text(index_select(x, 0, vector({}, i64))) == "f32[0,2]");
  const Tensor tokens = transpose(tensor({2, 0, 1, 2}, {2, 2}, i32));
  CHECK(text(embedding(x, tokens)) == "f32[2,2,2] 4 5 2 3 0 1 4 5");
  CHECK(kernels([&] { return embedding(x, tokens) + embedding(x, 2 - tokens); }) == 1);
}

TEST_CASE("scatter keeps the last write, and scatter_add all of them", "[device][ops]") {
  const Tensor x = counting({2, 3});
  const Tensor index = tensor({2, 0, 2}, {1, 3}, i64);
  scatter(x, 1, index, vector({10, 20, 30}, i32));
  CHECK(text(x) == "f32[2,3] 20 1 30 20 4 30");
  scatter_add(slice(x, 0, 1), 1, index, 0.5);
  CHECK(text(x) == "f32[2,3] 20 1 30 20.5 4 31");
}

TEST_CASE("an index out of range fails the result alone", "[device][ops]") {
  const Tensor x = counting({3, 2});
  for (const double position : {3, -1}) {
    const Tensor index = vector({0, position}, i64);
    CHECK_THROWS_AS(embedding(x, index).read(), ExecutionError);
    const Tensor destination = counting({3});
    scatter(destination, 0, index, 1);
    CHECK_THROWS_AS(destination.read(), ExecutionError);
  }
  CHECK(text(sum(x)) == "f32[] 15");
}

TEST_CASE("index_offset counts from either end, and checks each index", "[device][ops]") {
  const ModeGuard guard(GENERATE(true, false) ? client().execution_mode() : ExecutionMode::reference);
  CHECK(text(index_offset(vector({0, 4, -1, -5}, i32), 5, 10)) == "i64[4] 0 40 40 0");
  CHECK(text(index_offset(vector({}, i64), 0)) == "i64[0]");
  for (const int bad : {5, -6}) {
    const Tensor offsets = index_offset(vector({0, static_cast<double>(bad)}, i64), 5);
    CHECK_THROWS_WITH(
        clone(slice(offsets, 0, 0, 1)).read(),
        Catch::Contains("index " + std::to_string(bad) + " is out of range for an axis of size 5"));
  }
  CHECK_THROWS_WITH(index_offset(vector({0}, i64), 0),
                    Catch::Contains("the size is 0, so no index is valid"));
  CHECK_THROWS_WITH(index_offset(vector({0}, i64), -1), Catch::Contains("the size -1 is negative"));
  CHECK_REJECTS(index_offset(vector({0}), 1), "index_offset: the index must hold integers, but is f32[1]");
}

TEST_CASE("concatenate and stack join in the promoted dtype", "[device][ops]") {
  const Tensor x = counting({2, 2}, i32);
  CHECK(text(concatenate({x, counting({2, 0}, i8), tensor({0.5, 1.5}, {2, 1})}, -1)) ==
        "f32[2,3] 0 1 0.5 2 3 1.5");
  CHECK(text(stack({x, transpose(x)}, 2)) == "i32[2,2,2] 0 0 1 2 2 1 3 3");
  // Each part is computed straight into its place.
  CHECK(kernels([&] { return concatenate({x + 1, x * 2}); }) <= 2);
}

TEST_CASE("pad grows and crops the last axes", "[device][ops]") {
  const Tensor x = counting({2, 3});
  CHECK(text(pad(x, {1, 0}, {0, 1}, 9)) == "f32[3,4] 9 9 9 9 0 1 2 9 3 4 5 9");
  CHECK(text(pad(x, {2}, {2}, 9)) == "f32[2,7] 9 9 0 1 2 9 9 9 9 3 4 5 9 9");
  CHECK(text(pad(counting({0}), {1}, {1}, 9)) == "f32[2] 9 9");
  CHECK(text(pad(x, {-2}, {1})) == "f32[2,2] 2 0 5 0");
  CHECK(text(pad(x, {1}, {-3}, 7)) == "f32[2,1] 7 7");
  const Tensor row = counting({3});
  CHECK(text(pad(row, {5}, {1}, PadMode::reflect)) == "f32[9] 1 0 1 2 1 0 1 2 1");
  CHECK(text(pad(row, {4}, {1}, PadMode::circular)) == "f32[8] 2 0 1 2 0 1 2 0");
  CHECK(text(pad(row, {0}, {11}, PadMode::reflect)) == "f32[14] 0 1 2 1 0 1 2 1 0 1 2 1 0 1");
  CHECK(text(pad(row, {10}, {0}, PadMode::circular)) == "f32[13] 2 0 1 2 0 1 2 0 1 2 0 1 2");
  CHECK(text(pad(row, {-1}, {2}, PadMode::replicate)) == "f32[4] 1 2 2 2");
  CHECK(text(pad(slice(row, 0, 2), {1}, {1}, PadMode::reflect)) == "f32[3] 2 2 2");
  CHECK(pad(row, {0}, {0}, PadMode::reflect).handle() != row.handle());
}

TEST_CASE("repeat tiles a tensor, and repeat_interleave its elements", "[device][ops]") {
  const Tensor x = counting({2, 2}, u8);
  CHECK(text(repeat(x, {2, 1})) == "u8[4,2] 0 1 2 3 0 1 2 3");
  CHECK(text(repeat(transpose(x), {2, 1, 2})) == "u8[2,2,4] 0 2 0 2 1 3 1 3 0 2 0 2 1 3 1 3");
  CHECK(text(repeat(x, {0, 3})) == "u8[0,6]");
  CHECK(text(repeat_interleave(x, 0, 2)) == "u8[4,2] 0 1 0 1 2 3 2 3");
  CHECK(kernels([&] { return repeat(x + 1, {3, 2}); }) == 1);

  // Five repeated axes do not fit in one view.
  const Tensor cube = counting(Dims::filled(5, 2));
  Tensor expected = cube;
  for (int axis = 0; axis < cube.rank(); ++axis) expected = concatenate({expected, expected}, axis);
  CHECK(values(repeat(cube, Dims::filled(5, 2))) == values(expected));
}

TEST_CASE("tril and triu keep one side of a diagonal", "[device][ops]") {
  const Tensor x = counting({2, 3}) + 1;
  CHECK(text(stack({tril(x), triu(x), tril(x, -1), triu(x, 2)})) ==
        "f32[4,2,3] 1 0 0 4 5 0 1 2 3 0 5 6 0 0 0 4 0 0 0 0 3 0 0 0");
  CHECK(text(triu(x > 0)) == "bool[2,3] 1 1 1 0 1 1");
}

TEST_CASE("indexing names the rule that a call breaks", "[device][ops]") {
  const Tensor x = counting({2, 3});
  const Tensor index = counting({2}, i64);
  CHECK_REJECTS(gather(x, 0, x), "gather: the index must hold integers, but is f32[2,3]");
  CHECK_REJECTS(gather(x, 0, index), "gather: the index i64[2] must have the rank of f32[2,3]");
  CHECK_REJECTS(index_select(x, 2, index), "index_select: axis 2 is out of range for f32[2,3]");
  CHECK_REJECTS(embedding(index, index), "embedding: the table must be a matrix, but is i64[2]");
  CHECK_REJECTS(scatter_add(x, 0, index, 1), "scatter_add: the index i64[2] must have the rank of f32[2,3]");
  CHECK_REJECTS(concatenate({}), "concatenate: there are no tensors to join");
  CHECK_REJECTS(concatenate({x, transpose(x)}),
                "concatenate: cannot join f32[2,3] and f32[3,2] along axis 0: their other axes differ");
  CHECK_REJECTS(stack({x, index}), "stack: f32[2,3] and i64[2] differ in shape");
  CHECK_REJECTS(pad(x, {1}, {1, 1}),
                "pad: cannot pad f32[2,3] by [1] and [1,1]: the two lists differ in length");
  CHECK_REJECTS(pad(index, {1, 1}, {1, 1}), "pad: cannot pad i64[2] by [1,1] and [1,1]: it has too few axes");
  CHECK_REJECTS(pad(x, {-2}, {-2}),
                "pad: cannot pad f32[2,3] by [-2] and [-2]: that crops more than there is");
  CHECK_REJECTS(pad(x, {to_end}, {0}), "pad: the result is too large");
  CHECK_REJECTS(pad(counting({0}), {1}, {1}, PadMode::replicate),
                "pad: axis 0 of f32[0] has no elements to pad with");
  CHECK_REJECTS(repeat(x, {2}), "repeat: [2] needs a count for each axis of f32[2,3]");
  CHECK_REJECTS(repeat_interleave(x, 0, -1), "repeat_interleave: the count -1 is negative");
  CHECK_REJECTS(tril(index), "tril: i64[2] is not a matrix or a batch of them");
}

}  // namespace
}  // namespace frit::test
