// Input that no correct caller gives. The messages of the single rules are in tests/ir.

#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Catch::Contains;

constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t huge = std::int64_t{1} << 40;

Tensor queue(const OperationIr& op) { return client().register_op(Stream::current(), op); }

/// The call must be refused with that cause, queue nothing, and spare the ops on both sides of it.
void check_refused(const std::function<void()>& call, const std::string& cause) {
  CAPTURE(cause);
  Tensor x = vector({1, 2});
  const Stats work = count([&] {
    x = x + 1;
    CHECK_THROWS_MATCHES(call(), InvalidArgument, Catch::Predicate<InvalidArgument>([&](const Error& error) {
                           UNSCOPED_INFO(error.what());
                           return Contains(cause).match(error.what());
                         }));
    x = x * 2;
    return std::vector{x};
  });
  CHECK(work.ops == 2);
  CHECK(values(x) == Values{4, 6});
}

}  // namespace

TEST_CASE("a view outside its storage is refused, however its bounds overflow", "[device][malformed]") {
  const TensorHandle handle = counting({6}).handle();
  for (const Layout& layout : std::vector<Layout>{{{7}, {1}, 0},
                                                  {{}, {}, 6},
                                                  {{}, {}, -1},
                                                  {{2}, {1}, most},
                                                  {{2}, {least}, 0},
                                                  {{5}, {std::int64_t{1} << 62}, 0},
                                                  {{2, 2, 2}, {most, most, 2}, 0}}) {
    check_refused([&] { Tensor(handle, DType::f32, layout); }, "reaches outside its storage of 24 bytes");
  }
  check_refused([&] { Tensor(handle, DType::f64, {{4}, {1}, 0}); }, "reaches outside its storage");
  check_refused([&] { Tensor(handle, static_cast<DType>(99), {}); }, "99 is not a dtype");
}

TEST_CASE("a size that overflows is refused", "[device][malformed]") {
  const Tensor one = counting({1, 1});
  const Tensor tall = expand(one, {huge, 1});
  const Tensor wide = expand(one, {1, huge});
  const Tensor index = expand(counting({1, 1}, DType::i64), {1, huge});
  const Dims too_many = {huge, 0, huge};
  const Dims negative = {-2};
  const std::string cause = "more than 2^56 elements";
  check_refused([&] { queue({OpCode::add, {tall, wide}}); }, cause);
  check_refused([&] { queue({.code = OpCode::contract, .inputs = {tall, wide}, .axes = 0b11}); }, cause);
  check_refused([&] { queue({.code = OpCode::gather, .inputs = {tall, index}, .axes = 0b10}); }, cause);
  check_refused([&] { queue({.code = OpCode::iota, .shape = &too_many}); }, cause);
  check_refused([&] { queue({.code = OpCode::iota, .shape = &negative}); }, "negative size");
  check_refused([&] { client().create_empty_handle(least); }, "is negative");
}

TEST_CASE("the largest tensor fails for want of memory, and not of bits", "[device][malformed]") {
  const Tensor largest = ones({std::int64_t{1} << 56}, DType::f64, device());
  CHECK_THROWS_WITH(select(largest, 0, -1).read(), Contains("cannot allocate 576460752303423488 bytes"));
  const Tensor in_largest_storage(client().create_empty_handle(most), DType::u8, {{2}, {1}, most - 2});
  assign(in_largest_storage, 1);
  CHECK_THROWS_WITH(in_largest_storage.read(), Contains("out of memory"));
  CHECK(values(vector({1, 2}) + 1) == Values{2, 3});
}

TEST_CASE("sizes that overflow only when they are added up fail for want of memory", "[device][malformed]") {
  std::vector<Tensor> parts;
  for (int i = 0; i < 40; ++i) {
    parts.emplace_back(client().create_empty_handle(most), DType::u8, Layout::contiguous({2}));
    assign(parts.back(), 1);
  }
  client().flush_queue();
  Tensor total = vector({0, 0}, DType::u8);
  for (; !parts.empty(); parts.pop_back()) total = total + parts.back();
  CHECK_THROWS_WITH(total.read(), Contains("out of memory"));
  CHECK_THROWS_AS(client().sync(), ExecutionError);
  CHECK(values(vector({1, 2}) + 1) == Values{2, 3});
}

TEST_CASE("a null or released handle is refused", "[device][malformed]") {
  Tensor released = counting({2});
  const Tensor owner = std::move(released);
  // NOLINTNEXTLINE(bugprone-use-after-move, clang-analyzer-cplusplus.Move): it is what is being tested
  for (const Tensor& bad : {Tensor(), released}) {
    check_refused([&] { queue({OpCode::add, {owner, bad}}); }, "input 1 is an undefined tensor");
    check_refused([&] { queue({OpCode::negate, {owner}, &bad}); }, "the destination is an undefined tensor");
    check_refused([&] { client().read_tensor(bad); }, "undefined");
    check_refused([&] { client().read_tensor_float(bad); }, "undefined");
    check_refused([&] { client().resolve_tensor_float(bad); }, "undefined");
    check_refused([&] { to_device(bad, device()); }, "undefined");
    check_refused([&] { Tensor(bad.handle(), DType::f32, {}); }, "undefined");
    check_refused([&] { client().register_op(Stream::current(), {"mine", {bad}, {}}, [](const auto&) {}); },
                  "reads an undefined tensor");
  }
}

TEST_CASE("a rank past the limit is refused", "[device][malformed]") {
  const Tensor x = counting(Dims::filled(max_rank, 1));
  check_refused([&] { unsqueeze(x, 0); }, "8 axes");
  check_refused([&] { unfold(x, 0, 1, 1); }, "8 axes");
  check_refused([&] { queue({.code = OpCode::reduce_sum, .inputs = {x}, .axes = 1U << 31}); }, "no axis 31");
}

TEST_CASE("child: another client's tensor", "[.child]") {
  const Tensor own = counting({2});
  const Tensor foreign = from_host(std::vector<float>{1, 2}, {2}, Device::cpu(1));
  const std::string cause = "a tensor on cpu:1 cannot be used on " + to_string(device());
  check_refused([&] { queue({OpCode::add, {own, foreign}}); }, cause);
  check_refused([&] { queue({OpCode::negate, {own}, &foreign}); }, cause);
  check_refused([&] { client().read_tensor(foreign); }, cause);
  check_refused([&] { client().read_tensor_float(foreign); }, cause);
  check_refused([&] { client().resolve_tensor_float(foreign); }, cause);
  check_refused(
      [&] { client().register_op(Stream::current(), {"mine", {own}, {foreign}}, [](const auto&) {}); },
      cause);
}

TEST_CASE("every call refuses another client's tensor", "[device][malformed]") {
  const ChildResult child = run_child("child: another client's tensor", {"FRIT_CPU_DEVICES=2"});
  INFO(child.output);
  CHECK(child.status == 0);
}

}  // namespace frit::test
