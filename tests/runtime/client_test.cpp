
#include <cfenv>

#include <sys/wait.h>
#include <unistd.h>

#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Catch::Contains;

}  // namespace

TEST_CASE("all handles for a device share one server", "[device][client]") {
  CHECK(GlobalFusionClient::load(device()) == GlobalFusionClient(device()));
  CHECK(GlobalFusionClient::of(vector({1})) == client());
  CHECK(client().device() == device());
  CHECK_THROWS_WITH(GlobalFusionClient({device().type, 99}), Contains("there is no") && Contains(":99"));
}

TEST_CASE("ops wait until they are flushed, and run does not flush them", "[device][client]") {
  const Tensor x = vector({1, 2});
  client().sync_all();
  const std::int64_t before = ops_run();
  const Tensor y = client().register_op(Stream::current(), {OpCode::add, {x, 1}});
  CHECK(to_string(y) == "f32[2]");
  CHECK(ops_run() == before);
  client().flush_queue();
  CHECK(ops_run() == before + 1);
  CHECK(values(y) == Values{2, 3});
}

TEST_CASE("run returns the value or the error", "[device][client]") {
  CHECK(*client().run([] { return std::make_unique<int>(5); }).value() == 5);
  auto failed = client().run([] { throw std::out_of_range("too far"); });
  REQUIRE_FALSE(failed);
  CHECK(failed.error().what() == std::string("too far"));
  CHECK_THROWS_AS(failed.value(), std::out_of_range);
}

TEST_CASE("sync runs the stream and then the function", "[device][client]") {
  const Tensor x = vector({1});
  client().sync_all();
  const std::int64_t before = ops_run();
  const Tensor own = x + 1;
  const Tensor other = client().register_op(Stream::named("first"), {OpCode::add, {x, 2}});
  CHECK(client().sync([] { return stats(device()).ops; }) == before + 1);
  client().sync_all();
  CHECK(ops_run() == before + 2);

  CHECK_THROWS_AS(client().sync([] { throw std::domain_error("mine"); }), std::domain_error);
  CHECK(client().try_sync([] { return 3; }).value() == 3);
  CHECK(client().try_sync([] { throw std::domain_error("mine"); }).error().what() == std::string("mine"));
}

TEST_CASE("an empty handle has no memory until it is written", "[device][client]") {
  client().sync_all();
  const std::int64_t before = allocator_stats(device()).num_allocs;
  const TensorHandle handle = client().create_empty_handle(12);
  CHECK(handle.id() != client().create_empty_handle().id());
  CHECK(handle.size_bytes() == 12);
  CHECK(allocator_stats(device()).num_allocs == before);
  const Tensor x(handle, DType::i32, Layout::contiguous({3}));
  assign(x, 4);
  CHECK(values(x) == Values{4, 4, 4});
  CHECK_THROWS_AS(client().create_empty_handle(-1), InvalidArgument);
}

TEST_CASE("an adopted buffer is used in place, and deleted once after its last op", "[device][client]") {
  // Frit's own memory stands in for the user's, so that this works on every device.
  const Tensor owner = vector({1, 2, 3});
  void* memory = client().resolve_tensor_float(owner).buffer;
  int deletions = 0;
  Tensor doubled;
  {
    const auto deleter = [&](void* data) { deletions += data == memory ? 1 : 100; };
    const Tensor adopted(client().register_tensor_handle({memory, 12, deleter}), DType::f32,
                         Layout::contiguous({3}));
    adopted += 10;
    doubled = adopted * 2;
  }
  CHECK(deletions == 0);
  CHECK(values(doubled) == Values{22, 24, 26});
  CHECK(deletions == 1);
  CHECK(values(owner) == Values{11, 12, 13});
  CHECK_THROWS_AS(client().register_tensor_handle({nullptr, 4, nullptr}), InvalidArgument);
}

TEST_CASE("a read gives the value at its place in the stream", "[device][client]") {
  const Tensor x = tensor({1, 2, 3, 4}, {2, 2});
  std::future<HostData> floats = client().read_tensor_float(transpose(x));
  std::future<HostData> integers = client().read_tensor_int(cast(x, DType::i16));
  std::future<HostData> truths = client().read_tensor_bool(x > 2);
  assign(x, 0);
  client().sync();
  CHECK(to_doubles(floats.get()) == Values{1, 3, 2, 4});
  CHECK(to_doubles(integers.get()) == Values{1, 2, 3, 4});
  CHECK(to_doubles(truths.get()) == Values{0, 0, 1, 1});

  CHECK_REJECTS(client().read_tensor_int(x), "read_tensor_int: the tensor is f32[2,2]");
  CHECK_THROWS_AS(client().read_tensor_bool(x), InvalidArgument);
  CHECK_THROWS_AS(client().read_tensor_float(x > 0), InvalidArgument);
  CHECK_THROWS_WITH(x.to_vector<int>(), Contains("cannot read f32 elements as i32"));
  CHECK_REJECTS(x.item<float>(), "item: f32[2,2] does not have exactly one element");
}

TEST_CASE("a resolved tensor keeps its address", "[device][client]") {
  const Tensor x = counting({2, 3}) + 1;
  const Tensor view = flip(x, 1);
  const NativeTensor native = client().resolve_tensor_float(view);
  CHECK(native.layout == view.layout());
  assign(x, flip(x, 0) * 2);
  CHECK(client().resolve_tensor_float(x).buffer == native.buffer);
  CHECK(values(x) == Values{8, 10, 12, 2, 4, 6});
  CHECK(client().resolve_tensor_int(cast(x, DType::i8)).dtype == DType::i8);
  CHECK(client().resolve_tensor_bool(x > 0).dtype == DType::boolean);
  CHECK_THROWS_AS(client().resolve_tensor_int(x), InvalidArgument);
}

TEST_CASE("resolving runs the readers that other streams have queued", "[client]") {
  const Tensor x = from_host(std::vector{1.0F}, {1});
  const GlobalFusionClient cpu(Device::cpu());
  const Tensor y = cpu.register_op(Stream::named("first"), {OpCode::add, {x, 1}});
  *cpu.resolve_tensor_float(x).data<float>() = 50;
  CHECK(y.item<float>() == 2);
  CHECK((x + 1).item<float>() == 51);
}

TEST_CASE("a custom op runs in order, on native buffers", "[client]") {
  const Tensor x = arange(4, DType::f32) * 2;
  const auto running_total = [](const OperationContext& context) {
    float total = 0;
    for (int i = 0; i < 3; ++i) {
      context.writes[0].data<float>()[i] = total += context.reads[0].data<float>()[i];
    }
  };
  const Tensor totals = GlobalFusionClient().register_op(
      Stream::current(), {"totals", {slice(x, 0, 1)}, {empty({3})}}, running_total)[0];
  assign(x, 0);
  CHECK(values(totals + 1) == Values{3, 7, 13});
}

TEST_CASE("a custom op gets the device's addresses and stream", "[device][client]") {
  const Tensor x = vector({1, 2});
  void* const address = client().resolve_tensor_float(x).buffer;
  bool is_as_promised = false;
  client().register_op(Stream::current(), {"look", {x}, {}}, [&](const OperationContext& context) {
    is_as_promised = context.device == device() && context.reads[0].buffer == address &&
                     (context.native_stream == nullptr) == (device().type == DeviceType::cpu);
  });
  client().sync();
  CHECK(is_as_promised);
  CHECK_REJECTS(client().register_op(Stream::current(), {"look", {x}, {}}, nullptr),
                "look: the op has no code");
}

TEST_CASE("code on the server may register ops, but not wait", "[device][client]") {
  const Tensor x = vector({1});
  CHECK(values(client().run([&] { return x + 1; }).value()) == Values{2});
  CHECK_THROWS_AS(client().run([&] { x.read(); }).value(), CallError);
  CHECK_THROWS_AS(client().run([&] { client().read_tensor_float(x); }).value(), CallError);
  CHECK_THROWS_AS(client().sync([&] { client().sync(); }), CallError);
  CHECK_THROWS_AS(client().run([] { shutdown(); }).value(), CallError);
}

TEST_CASE("a custom op may register ops, and fails if it waits", "[device][client]") {
  const Tensor x = vector({1});
  Tensor from_inside;
  const auto call_back = [&](const OperationContext&) {
    from_inside = x + 1;
    from_inside.read();
  };
  const Tensor output =
      client().register_op(Stream::current(), {"nested", {x}, {empty_like(x)}}, call_back)[0];
  CHECK_THROWS_WITH(output.read(), Contains("nested") && Contains("cannot read, sync or otherwise wait"));
  CHECK(values(from_inside) == Values{2});
}

TEST_CASE("the caller's rounding mode does not reach its ops", "[device][client]") {
  const Tensor x = vector({1});
  const int mode = std::fegetround();
  std::fesetround(FE_UPWARD);
  const auto sum = (x + 0x1p-30).item<float>();
  const int mode_after = std::fegetround();
  std::fesetround(mode);
  CHECK(sum == 1);
  CHECK(mode_after == FE_UPWARD);
}

TEST_CASE("child: shutdown", "[.child]") {
  const Tensor x = vector({1});
  bool has_run = false;
  client().register_op(Stream::current(), {"note", {x + 1}, {}},
                       [&](const OperationContext&) { has_run = (x * 2).defined(); });
  shutdown();
  shutdown();
  CHECK(has_run);
  CHECK_THROWS_WITH(x + 1, Contains("shutdown() was called"));
  CHECK_THAT(client().run([] {}).error().what(), Contains("is gone"));
}

TEST_CASE("child: exit with work queued", "[.child]") {
  static Tensor global = vector({1, 2, 3});
  for (int i = 0; i < 20; ++i) global = sin(global) + i;
  client().flush_queue();
  global = global * 2;
}

TEST_CASE("child: fork", "[.child]") {
  const Tensor x = vector({1}) + 1;
  REQUIRE(values(x) == Values{2});
  const pid_t child = fork();
  if (child == 0) {
    try {
      (x + 1).read();
    } catch (const CallError&) {
      std::exit(42);
    }
    std::exit(1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(status == 42 << 8);
  CHECK(values(x + 1) == Values{3});
}

TEST_CASE("a process may shut down, exit or fork at any point", "[device][client]") {
  const ChildResult child =
      run_child(GENERATE("child: shutdown", "child: exit with work queued", "child: fork"));
  INFO(child.output);
  CHECK(child.status == 0);
}

}  // namespace frit::test
