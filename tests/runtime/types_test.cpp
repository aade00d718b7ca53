// The public value types, as a framework's author would use them.

#include <list>
#include <ranges>
#include <unordered_set>

#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

TEST_CASE("an op keeps the temporaries that it was made of", "[device][types]") {
  const Tensor x = counting({2, 2});
  std::vector<OperationIr> ops;
  {
    OperationIr op = {OpCode::add, {x * 10, transpose(x)}};
    ops.push_back(op);
    op.inputs[1] = x + 100;
    op.inputs[0] = op.inputs[0].tensor();
    ops.push_back(std::move(op));
  }
  const Tensor reuses_their_places = (x * 0) + (x * 0);
  CHECK(values(client().register_op(Stream::current(), ops[0])) == Values{0, 12, 21, 33});
  CHECK(values(client().register_op(Stream::current(), ops[1])) == Values{100, 111, 122, 133});
}

TEST_CASE("shapes and axes come from any range of integers", "[device][types]") {
  const Tensor x = ones(std::vector<std::size_t>{2, 3, 4}, DType::f32, device());
  CHECK(reshape(x, std::array{6, 4}).shape() == Dims{6, 4});
  CHECK(sum(x, std::list<short>{0, -1}).shape() == Dims{3});
  CHECK(Dims(std::views::iota(2, 5)) == x.shape());
  CHECK_REJECTS(Dims(std::vector(9, 1)), "a tensor cannot have more than 8 axes");
  static_assert(!std::is_convertible_v<std::string, Dims> &&
                !std::is_convertible_v<std::vector<float>, Dims>);
}

TEST_CASE("devices hash and order", "[types]") {
  CHECK(std::unordered_set{Device::cpu(1), Device::cuda(0), Device::cpu(1)}.size() == 2);
  CHECK(Device::cpu(5) < Device::cuda(0));
  CHECK(Device::cuda(0) < Device::cuda(1));
  static_assert(FRIT_VERSION >= 100);
}

TEST_CASE("a handle with no size takes it from the first op that writes it", "[device][types]") {
  const TensorHandle handle = client().create_empty_handle();
  CHECK(handle.size_bytes() == 0);
  const Tensor x(handle, DType::i16, Layout::contiguous({3}));
  assign(x, counting({3}));
  CHECK(handle.size_bytes() == 6);
  CHECK_THROWS_AS(Tensor(handle, DType::i16, Layout::contiguous({4})), InvalidArgument);
  CHECK(values(x) == Values{0, 1, 2});
  CHECK_THROWS_AS(Tensor(handle, DType::i16, Layout::contiguous({4})), InvalidArgument);

  const Tensor only_read(client().create_empty_handle(), DType::f32, Layout::contiguous({3}));
  (only_read + 1).read();
  CHECK_THROWS_AS(as_strided(only_read, {1000}, {1}), InvalidArgument);
  CHECK_THROWS_AS(Tensor(client().create_empty_handle(0), DType::i8, Layout::contiguous({1})),
                  InvalidArgument);
}

TEST_CASE("an XPU's pool shows the graph that it holds", "[device][types]") {
  const auto backend = get_accelerator_graph_backend(device());
  XPUGraphPool pool(backend->graph_pool_handle());
  pool.on_failure(captured([] {}, pool.handle()));
  CHECK(pool.failed_graph().value().pool() == pool.handle());
  pool.on_success();
  CHECK_FALSE(pool.failed_graph());
}

TEST_CASE("laps need no prefix, and samples come grouped by name", "[types]") {
  client().sync_all();
  set_phase_timing(true);
  phase_buffer();
  PhaseLaps().lap("load");
  phase_record("step", 1);
  phase_record("step", 2);
  set_phase_timing(false);
  const auto samples = phase_buffer_by_name();
  CHECK(samples.size() == 3);
  CHECK(samples.contains("load"));
  CHECK(samples.contains("load.cpu"));
  CHECK(samples.at("step") == Values{1, 2});
  CHECK(phase_buffer().empty());
}

}  // namespace
}  // namespace frit::test
