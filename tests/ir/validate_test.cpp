#include "tests/harness/samples.h"

namespace frit::test {
namespace {

Tensor queue(const OperationIr& op) { return client().register_op(Stream::current(), op); }

}  // namespace

TEST_CASE("a malformed op is rejected with its operands and the rule", "[ir]") {
  const Tensor x = counting({4, 3});
  const Tensor row = counting({2});
  const Tensor integers = counting({4, 3}, DType::i32);
  const Tensor undefined;
  using enum OpCode;
  CHECK_REJECTS(queue({add, {x, row}}), "add(f32[4,3], f32[2]): sizes 3 and 2 do not broadcast");
  CHECK_REJECTS(queue({add, {x, integers}}), "add(f32[4,3], i32[4,3]): the dtypes differ; cast one input");
  CHECK_REJECTS(queue({add, {x}}), "add(f32[4,3]): it takes 2 inputs");
  CHECK_REJECTS(queue({add, {x, undefined}}), "add: input 1 is an undefined tensor");
  CHECK_REJECTS(queue({add, {1, 2}}), "add(scalar, scalar): scalars alone do not give it a dtype");
  CHECK_REJECTS(queue({exp, {integers}}), "exp(i32[4,3]): it needs a floating-point dtype");
  CHECK_REJECTS(queue({where, {x, x, 0}}), "where(f32[4,3], f32[4,3], scalar): the condition must be bool");
  CHECK_REJECTS(queue({.code = reduce_sum, .inputs = {x}, .axes = 4}),
                "reduce_sum(f32[4,3]): there is no axis 2");
  CHECK_REJECTS(queue({.code = reduce_max, .inputs = {slice(x, 1, 0, 0)}, .axes = 2}),
                "reduce_max(f32[4,0]): axis 1 is empty");
  CHECK_REJECTS(queue({.code = scan_sum, .inputs = {x}, .axes = 3}),
                "scan_sum(f32[4,3]): it works along exactly one axis");
  CHECK_REJECTS(queue({.code = gather, .inputs = {x, x}, .axes = 1}),
                "gather(f32[4,3], f32[4,3]): the indices must be integers");
  CHECK_REJECTS(queue({.code = scatter, .inputs = {x, integers}, .axes = 1}),
                "scatter(f32[4,3], i32[4,3]): it needs a destination");
  CHECK_REJECTS(queue({static_cast<OpCode>(200)}), "200 is not an op code");
  CHECK(values(row + 1) == Values{1, 2});
}

TEST_CASE("a destination must fit the result and not overlap itself", "[ir]") {
  const Tensor x = counting({4, 3});
  const Tensor integers = counting({4, 3}, DType::i32);
  const Tensor repeated = expand(counting({3}), {4, 3});
  const Tensor row = counting({3});
  CHECK_REJECTS(queue({OpCode::negate, {x}, &integers}),
                "negate(f32[4,3]): it gives f32[4,3], but the destination is i32[4,3]");
  CHECK_REJECTS(queue({OpCode::negate, {x}, &row}),
                "negate(f32[4,3]): the shape [4,3] does not broadcast to [3]");
  CHECK_REJECTS(queue({OpCode::negate, {x}, &repeated}),
                "negate(f32[4,3]): the destination f32[4,3] with strides [0,1] overlaps itself");
}

TEST_CASE("a view must lie inside its storage", "[ir]") {
  const TensorHandle handle = client().create_empty_handle(24);
  const auto view = [&](const Layout& layout) { return Tensor(handle, DType::f32, layout); };
  constexpr std::int64_t huge = std::int64_t{1} << 62;
  CHECK_NOTHROW(view({{2, 3}, {-3, 1}, 3}));
  CHECK_NOTHROW(view({{0, 3}, {3, 1}, 99}));
  CHECK_REJECTS(view({{2, 3}, {3, 1}, 1}),
                "the view f32[2,3] with strides [3,1] and offset 1 reaches outside its storage of 24 bytes");
  CHECK_THROWS_AS(view({{2}, {-1}, 0}), InvalidArgument);
  CHECK_THROWS_AS(view({{5}, {huge}, 0}), InvalidArgument);
  CHECK_REJECTS(view({{-1}, {1}, 0}), "the shape [-1] has a negative size");
  CHECK_THROWS_WITH(view({{huge, huge}, {0, 0}, 0}), Catch::Contains("more than 2^56 elements"));
  CHECK_REJECTS(view({{2}, {1, 1}, 0}), "a view of shape [2] cannot have the strides [1,1]");
  CHECK_REJECTS(Dims::filled(9, 1), "a tensor cannot have more than 8 axes");
}

TEST_CASE("another client's tensor is rejected", "[device][ir][needs-accelerator]") {
  const Tensor on_host = ones({2});
  CHECK_THROWS_WITH(queue({OpCode::negate, {on_host}}),
                    "negate: a tensor on cpu:0 cannot be used on " + to_string(device()));
}

}  // namespace frit::test
