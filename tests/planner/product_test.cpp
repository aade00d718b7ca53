// How products and transposes are planned for a GPU.

#include "tests/planner/sketch.h"

namespace frit::test {
namespace {

using enum OpCode;

Planned product_of(std::int64_t rows, std::int64_t depth, std::int64_t columns, DType dtype = DType::f32,
                   const ir::Target& target = Sketch::gpu_like()) {
  Sketch ops;
  return ops.plan({ops.matmul(ops.input({rows, depth}, dtype), ops.input({depth, columns}, dtype))}, target);
}

TEST_CASE("only what the target's library takes is marked for it", "[planner]") {
  CHECK(product_of(512, 512, 512).kernel().is_for_library);
  CHECK_FALSE(product_of(64, 512, 64).kernel().is_for_library);
  CHECK_FALSE(product_of(512, 512, 512, DType::i32).kernel().is_for_library);
  CHECK_FALSE(product_of(16, 4096, 4096).kernel().is_for_library);
  CHECK_FALSE(product_of(4096, 64, 4096).kernel().is_for_library);
  ir::Target without = Sketch::gpu_like();
  without.has_library = [] { return false; };
  CHECK_FALSE(product_of(512, 512, 512, DType::f32, without).kernel().is_for_library);
}

TEST_CASE("a library's product takes a bias and a floor, and any other takes its prologue too", "[planner]") {
  const auto forms = [](std::int64_t step, const Dims& bias, OpCode last) {
    Sketch ops;
    const View a = ops.apply(negate, {ops.input({512, 512})});
    const View b = ops.input({512, 512 * step}).restrided({512, 512}, {512 * step, step});
    const View y = ops.apply(last, {ops.apply(add, {ops.matmul(a, b), ops.input(bias)}), 0.0});
    return ops.plan({y}, Sketch::gpu_like()).forms();
  };
  CHECK(forms(1, {512}, maximum) == "map contraction");
  CHECK(forms(1, {512}, multiply) == "map contraction map");
  CHECK(forms(1, {512, 1}, maximum) == "map contraction map");
  CHECK(forms(2, {512, 1}, multiply) == "contraction");
}

TEST_CASE("a product takes the largest tile that fills the device, and splits a long depth", "[planner]") {
  CHECK(product_of(2048, 64, 2048).kernel().tile == ir::Tile{128, 128});
  CHECK(product_of(2048, 64, 2048, DType::f64).kernel().tile == ir::Tile{64, 64});
  CHECK(product_of(1024, 64, 1024).kernel().tile == ir::Tile{64, 64});
  CHECK(product_of(8, 576, 49152).kernel().tile == ir::Tile{16, 64});
  CHECK(product_of(8, 576, 576).kernel().tile == ir::Tile{16, 16});
  CHECK(product_of(8, 576, 576).forms() == "contraction");
  const Planned thin = product_of(16, 65536, 16);
  CHECK(thin.forms() == "contraction columns");
  CHECK(thin.extents() == Dims{256, 16, 16, 256});
}

TEST_CASE("halves that many tiles read are stored, and not computed in each", "[planner]") {
  const auto forms = [](std::int64_t rows) {
    Sketch ops;
    const View weight = ops.apply(cast, {ops.input({64, 64})}, DType::bf16);
    return ops.plan({ops.matmul(ops.input({rows, 64}, DType::bf16), weight)}, Sketch::gpu_like()).forms();
  };
  CHECK(forms(100) == "contraction");
  CHECK(forms(1000) == "map contraction");
}

TEST_CASE("a map turns a transposed input in tiles, unless a side is short", "[planner]") {
  const auto tile_rows = [](std::int64_t side) {
    Sketch ops;
    const View result = ops.input({side, 100});
    ops.assign(result, ops.input({100, side}).transposed(0, 1));
    return ops.plan({result}, Sketch::gpu_like()).kernel().tile.rows;
  };
  CHECK(tile_rows(100) == 32);
  CHECK(tile_rows(3) == 0);
}

}  // namespace
}  // namespace frit::test
