#include <random>

#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using enum DType;

TEST_CASE("creation gives the shape, dtype and values asked for", "[device][ops]") {
  CHECK(text(zeros({2}, u8, device())) == "u8[2] 0 0");
  CHECK(text(ones({}, boolean, device())) == "bool[] 1");
  CHECK(text(frit::full({1, 2}, -0.5, bf16, device())) == "bf16[1,2] -0.5 -0.5");
  CHECK(text(arange(4, f32, device())) == "f32[4] 0 1 2 3");
  CHECK(text(arange(5, -2, -3, i32, device())) == "i32[3] 5 2 -1");
  CHECK(text(arange(0, 1, 0.25, f32, device())) == "f32[4] 0 0.25 0.5 0.75");
  CHECK(text(arange(3, 1, 1, i64, device())) == "i64[0]");
  constexpr std::int64_t big = (std::int64_t{1} << 60) + 1;
  CHECK(arange(big, big + 2, 1, i64, device()).to_vector<std::int64_t>() == std::vector{big, big + 1});

  const Tensor model = transpose(counting({1, 2}, i16));
  CHECK(text(concatenate({zeros_like(model), ones_like(model), full_like(model, 7)})) ==
        "i16[6,1] 0 0 1 1 7 7");
  CHECK(to_string(empty_like(model)) == "i16[2,1]");
  CHECK(empty_like(model).device() == device());

  CHECK_REJECTS(arange(-1), "arange: the count -1 is negative");
  CHECK_REJECTS(arange(0, 1.5, 0), "arange: cannot count from 0 to 1.5 in steps of 0");
  CHECK_REJECTS(empty({2, -1}), "the shape [2,-1] has a negative size");
}

TEST_CASE("an upload is a snapshot", "[device][ops]") {
  std::vector<std::int32_t> host = {1, 2, 3, 4};
  const Tensor x = from_host(host, {2, 2}, device());
  host[0] = 9;
  CHECK(text(x) == "i32[2,2] 1 2 3 4");
  CHECK(text(from_host(transpose(x).read(), device())) == "i32[2,2] 1 3 2 4");
  CHECK(text(from_host(std::vector{true, false}, {2}, device())) == "bool[2] 1 0");
  CHECK_REJECTS(from_host(host, {3}), "from_host: i32[3] takes 12 bytes, but 16 were given");
}

TEST_CASE("each view reads and writes its own elements, and queues nothing", "[device][ops]") {
  struct View {
    std::function<Tensor(const Tensor&)> of;
    std::string elements;  ///< Of a 3 x 4 matrix that counts from 0.
    bool overlaps = false;
  };
  const std::vector<View> views = {
      {[](const Tensor& x) { return reshape(slice(x, 0, 1), {-1, 2}); }, "i32[4,2] 4 5 6 7 8 9 10 11"},
      {[](const Tensor& x) { return flatten(slice(x, 1, 1, 4, 2)); }, "i32[6] 1 3 5 7 9 11"},
      {[](const Tensor& x) { return transpose(slice(x, 1, 2)); }, "i32[2,3] 2 6 10 3 7 11"},
      {[](const Tensor& x) { return permute(reshape(x, {3, 2, 2}), {-1, 0, 1}); },
       "i32[2,3,2] 0 2 4 6 8 10 1 3 5 7 9 11"},
      {[](const Tensor& x) { return slice(x, 1, -1, 0, -2); }, "i32[3,2] 3 1 7 5 11 9"},
      {[](const Tensor& x) { return flip(select(x, 1, -3), 0); }, "i32[3] 9 5 1"},
      {[](const Tensor& x) { return split(x, -1, 2)[1]; }, "i32[3,2] 2 3 6 7 10 11"},
      {[](const Tensor& x) { return unsqueeze(squeeze(slice(x, 0, 2), 0), -1); }, "i32[4,1] 8 9 10 11"},
      {[](const Tensor& x) { return unfold(flatten(x), 0, 2, 5); }, "i32[3,2] 0 1 5 6 10 11"},
      {[](const Tensor& x) { return as_strided(select(x, 0, 1), {3}, {5}, -4); }, "i32[3] 0 5 10"},
      {[](const Tensor& x) { return bit_cast(select(x, 1, 0), u32); }, "u32[3] 0 4 8"},
      {[](const Tensor& x) { return expand(select(x, 0, 0), {1, -1}); }, "i32[1,4] 0 1 2 3"},
      {[](const Tensor& x) { return expand(slice(x, 1, 3), {-1, 2}); }, "i32[3,2] 3 3 7 7 11 11", true},
      {[](const Tensor& x) { return unfold(select(x, 0, 0), 0, 3, 1); }, "i32[2,3] 0 1 2 1 2 3", true},
  };
  for (const View& view : views) {
    INFO(view.elements);
    const Tensor x = counting({3, 4}, i32);
    CHECK(count([&] { return std::vector{view.of(x)}; }).ops == 0);
    CHECK(text(view.of(x)) == view.elements);
    if (view.overlaps) {
      CHECK_THROWS_WITH(assign(view.of(x), 0), Catch::Contains("overlaps itself"));
      continue;
    }
    Values expected = values(x);
    for (const double position : values(view.of(x))) expected[static_cast<std::size_t>(position)] += 100;
    assign(view.of(x), view.of(x) + 60);
    view.of(x) += 40;
    CHECK(values(x) == expected);
  }
}

TEST_CASE("slices have Python's bounds", "[device][ops]") {
  const ModeGuard compiles_nothing(ExecutionMode::reference);
  const Tensor x = counting({5});
  constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
  CHECK(values(slice(x, 0, -2)) == Values{3, 4});
  CHECK(values(slice(x, 0, -9, 9, 3)) == Values{0, 3});
  CHECK(values(slice(x, 0, 9, -9, -2)) == Values{4, 2, 0});
  CHECK(values(slice(x, 0, 2, to_end, -1)) == Values{2, 1, 0});
  CHECK(values(slice(x, 0, least, to_end, to_end)) == Values{0});
  CHECK(values(slice(x, 0, to_end, least, least)) == Values{4});
  CHECK(values(slice(x, 0, 3, 3)).empty());
  CHECK(values(slice(x, 0, 1, 3, -1)).empty());
  CHECK(values(flip(slice(x, 0, 7), 0)).empty());
}

TEST_CASE("reshape keeps row-major order, and copies only when no strides can", "[device][ops]") {
  const ModeGuard compiles_nothing(ExecutionMode::reference);
  const std::vector<Dims> shapes = {{24}, {4, 6}, {6, 1, 4}, {2, 3, 4}, {3, 2, 2, 2}, {1, 12, 2}, {8, 3, 1}};
  std::mt19937 random(1);
  int views = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Dims wider = shapes[random() % shapes.size()];
    const auto any_axis = [&] { return static_cast<int>(random() % wider.size()); };
    const int axis = any_axis();
    wider[axis] *= 2;
    Tensor x = counting(wider);
    x = random() % 2 == 0 ? slice(x, axis, 0, wider[axis] / 2) : slice(x, axis, -1, to_end, -2);
    const int other_axis = any_axis();
    x = transpose(x, other_axis, any_axis());
    const Tensor y = reshape(x, shapes[random() % shapes.size()]);
    const Values addresses = values(x);
    REQUIRE(values(y) == addresses);

    // Each element is its own address, so strides exist if every step along an axis adds the same amount.
    bool is_affine = true;
    const Layout order = Layout::contiguous(y.shape());
    for (int k = 0; k < y.rank(); ++k) {
      for (std::int64_t i = 0, step = order.strides[k]; i < 24; ++i) {
        if ((i / step) % y.size(k) == 0) continue;
        is_affine = is_affine && addresses[i] - addresses[i - step] == addresses[step] - addresses[0];
      }
    }
    REQUIRE((y.handle() == x.handle()) == is_affine);
    views += is_affine ? 1 : 0;
  }
  CHECK(views > 50);
  CHECK(views < 250);
  CHECK(text(reshape(counting({0, 3}), {3, -1, 2})) == "f32[3,0,2]");
  CHECK(text(flatten(counting({}))) == "f32[1] 0");
}

TEST_CASE("bit_cast reinterprets bytes across widths", "[device][ops]") {
  CHECK(text(bit_cast(vector({1, -2}) * 1, i32) >> 23) == "i32[2] 127 -128");
  const Tensor words = tensor({0x0201, 0x0403, 0x0605, 0x0807}, {2, 2}, u16);
  CHECK(text(bit_cast(flip(words, 0), u8)) == "u8[2,4] 5 6 7 8 1 2 3 4");
  assign(slice(bit_cast(words, u32), 0, 1), 0x00020001);
  CHECK(text(words) == "u16[2,2] 513 1027 1 2");
}

TEST_CASE("assign broadcasts, casts, and reads before it writes", "[device][ops]") {
  const Tensor x = counting({2, 3}, i32);
  assign(x, vector({1.5, -2.5, 3}));
  CHECK(text(x) == "i32[2,3] 1 -2 3 1 -2 3");
  assign(slice(flatten(x), 0, 1), slice(flatten(x), 0, 0, -1));
  CHECK(text(x) == "i32[2,3] 1 1 -2 3 1 -2");

  const Tensor copy = clone(x);
  CHECK(contiguous(x).handle() == x.handle());
  CHECK(contiguous(transpose(x)).layout().is_contiguous());
  assign(x, 0);
  CHECK(text(copy) == "i32[2,3] 1 1 -2 3 1 -2");
}

TEST_CASE("views name the rule that a call breaks", "[device][ops]") {
  const Tensor x = counting({2, 3});
  CHECK_REJECTS(reshape(x, {4}), "reshape: cannot view f32[2,3] as [4]: the element counts differ");
  CHECK_REJECTS(reshape(x, {4, -1}), "reshape: cannot view f32[2,3] as [4,-1]: the -1 cannot be inferred");
  CHECK_REJECTS(reshape(x, {-1, -1}),
                "reshape: cannot view f32[2,3] as [-1,-1]: only one size may be -1, and no other negative");
  CHECK_REJECTS(reshape(Tensor(), {1}), "reshape: the tensor is undefined");
  CHECK_REJECTS(flatten(x, 1, 0), "flatten: axis 1 of f32[2,3] comes after axis 0");
  CHECK_REJECTS(permute(x, {1, -1}), "permute: [1,-1] must name each axis of f32[2,3] once");
  CHECK_REJECTS(transpose(x, 0, -3), "transpose: axis -3 is out of range for f32[2,3]");
  CHECK_REJECTS(expand(x, {4, 3}), "expand: cannot broadcast f32[2,3] to [4,3]");
  CHECK_REJECTS(expand(x, {-1, 2, 3}), "expand: cannot broadcast f32[2,3] to [-1,2,3]");
  CHECK_REJECTS(slice(x, 0, 0, 1, 0), "slice: the step must not be 0");
  CHECK_REJECTS(select(x, 1, 3), "select: index 3 is out of range for axis 1 of f32[2,3]");
  CHECK_REJECTS(split(x, 1, 2), "split: axis 1 of f32[2,3] does not divide into 2 equal parts");
  CHECK_REJECTS(squeeze(x, 0), "squeeze: axis 0 of f32[2,3] does not have size 1");
  CHECK_REJECTS(unsqueeze(counting(Dims::filled(8, 1)), 0), "a tensor cannot have more than 8 axes");
  CHECK_REJECTS(unfold(x, 1, 4, 1), "unfold: a window of 4 does not fit in axis 1 of f32[2,3]");
  CHECK_REJECTS(unfold(x, 1, 2, 0), "unfold: the step must be positive, not 0");
  CHECK_REJECTS(as_strided(x, {2}, {1, 1}),
                "as_strided: the shape [2] and the strides [1,1] differ in length");
  CHECK_THROWS_WITH(as_strided(x, {2}, {6}), Catch::Contains("outside its storage"));
  CHECK_REJECTS(bit_cast(x, f64),
                "bit_cast: cannot view f32[2,3] as f64: its rows do not start and end on whole elements");
  CHECK_REJECTS(bit_cast(transpose(x), u8),
                "bit_cast: cannot view f32[3,2] as u8: it needs a contiguous last axis");
  CHECK_REJECTS(assign(x, counting({2})), "assign: cannot broadcast f32[2] to f32[2,3]");
}

}  // namespace
}  // namespace frit::test
