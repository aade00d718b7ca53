// Events, `is_ready`, and what a read waits for.

#include <future>
#include <thread>

#include "support/deadline.h"
#include "tests/cuda/driver_calls.h"
#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

/// Keeps the server busy with a custom op until the end of the scope.
class Busy {
 public:
  Busy(std::vector<Tensor> reads, std::vector<Tensor> writes) {
    std::promise<void> begun;
    const std::future<void> has_begun = begun.get_future();
    client().register_op(
        Stream::current(), {"busy", std::move(reads), std::move(writes)},
        [begun = std::move(begun), released = release_.get_future()](const OperationContext&) mutable {
          begun.set_value();
          released.wait();
        });
    has_begun.wait();
  }

 private:
  std::promise<void> release_;
};

bool comes_true(const std::function<bool()>& condition) {
  return poll_until(deadline_in(std::chrono::minutes(1)), condition);
}

Tensor finished(Tensor x) {
  client().sync();
  return x;
}

TEST_CASE("a read starts the ops that were queued after its tensor", "[device][readiness]") {
  const Tensor x = finished(vector({1, 2}) * 2);
  const Tensor later = x + 1;
  const std::int64_t before = ops_run();
  CHECK(comes_true([&] { return x.is_ready(); }));
  CHECK(ops_run() == before);
  CHECK(values(x) == Values{2, 4});
  CHECK(comes_true([&] { return stats(device()).ops == before + 1; }));
}

TEST_CASE("a read sees the writes before it, and none after it", "[device][readiness]") {
  const Tensor x = finished(vector({1, 2}) * 2);
  const Tensor unrelated = vector({1}) + 1;
  std::future<HostData> early = client().read_tensor_float(x);
  x += 1;
  CHECK(values(x) == Values{3, 5});
  CHECK(to_doubles(early.get()) == Values{2, 4});
  {
    const StreamGuard guard(Stream::named("writer"));
    x += 1;
  }
  const Tensor other = unrelated + 1;
  CHECK(values(x) == Values{4, 6});
}

TEST_CASE("on the CPU, a finished tensor is read and resolved while the server is busy", "[readiness]") {
  if (device().type != DeviceType::cpu) return;
  const Tensor input = finished(vector({1, 2}) * 2);
  const Tensor idle = finished(vector({5}) * 2);
  const Tensor output = empty_like(input);
  const Busy busy({input}, {output});
  const Tensor later = input + output;
  CHECK(values(input) == Values{2, 4});
  CHECK(client().read_tensor_float(input).get().values<float>()[1] == 4);
  CHECK(*client().resolve_tensor_float(idle).data<float>() == 10);
}

TEST_CASE("a GPU's read waits for none of the kernels that were launched after its tensor",
          "[device][readiness]") {
  const Tensor square = grid();
  const Tensor uploaded = vector({7});
  const Tensor x = square * 2;
  client().flush_queue();
  Tensor later;
  check_driver_calls(&Counters::finished_launches, 0, [&] {
    later = balance(square, 5);
    CHECK(values(uploaded) == Values{7});
  });
  check_driver_calls(&Counters::finished_launches, 1, [&] {
    CHECK(values(x)[1] == 4);
    client().resolve_tensor_float(x);
  });
  check_driver_calls(&Counters::finished_launches, 5, [&] { later.read(); });
}

TEST_CASE("a tensor is ready once its writes are done, and asking starts them", "[device][readiness]") {
  const Tensor input = finished(vector({1, 2}) + 0);
  const Tensor output = finished(zeros_like(input));
  Tensor next;
  {
    const Busy busy({input}, {output});
    CHECK(comes_true([&] { return input.is_ready(); }));
    CHECK_FALSE(output.is_ready());
    next = output + 1;
    CHECK_FALSE(next.is_ready());
  }
  CHECK(comes_true([&] { return next.is_ready(); }));
  CHECK(output.is_ready());
  CHECK(empty({3}, DType::f32, device()).is_ready());

  const Tensor failed = index_select(input, 0, vector({5}, DType::i64));
  CHECK(comes_true([&] { return failed.is_ready(); }));
  CHECK_THROWS_AS(failed.read(), ExecutionError);
  CHECK_THROWS_AS(Tensor().is_ready(), InvalidArgument);
}

TEST_CASE("an event is done when the work before it is", "[device][readiness]") {
  const Tensor x = finished(vector({1, 2}) + 0);
  const Event before = client().record_event();
  before.wait();
  std::optional<Event> after;
  Tensor y;
  {
    const Busy busy({}, {x});
    y = x + 1;
    after = client().record_event();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    CHECK(before.is_done());
    CHECK_FALSE(after->is_done());
  }
  CHECK(comes_true([&] { return after->is_done(); }));
  CHECK(y.is_ready());
  CHECK(after->device() == device());
  CHECK(after->seconds_since(before) >= 0.019);
  CHECK(before.seconds_since(*after) == -after->seconds_since(before));
  captured([] { CHECK_THROWS_AS(client().record_event(), CallError); });
}

TEST_CASE("a read fills the caller's memory, and converts", "[device][readiness]") {
  const Tensor x = transpose(tensor({1.5, -2.5, 0, 300}, {2, 2}, DType::bf16));
  std::array<double, 4> wide{};
  x.read_into(std::span(wide));
  CHECK(wide == std::array<double, 4>{1.5, 0, -2.5, 300});
  CHECK(x.to_vector_as<std::int8_t>() == std::vector<std::int8_t>{1, 0, -2, 127});
  CHECK(x.to_vector_as<bool>() == std::vector{true, false, true, true});
  CHECK(x.read_as(DType::f32).values<float>()[2] == -2.5F);
  CHECK(sum(x).item_as<int>() == 300);  // 299, rounded to bf16

  std::vector<std::int64_t> part(3, -1);
  slice(counting({9}, DType::i64), 0, 2, 5).read_into(std::span(part));
  CHECK(part == std::vector<std::int64_t>{2, 3, 4});
  CHECK_REJECTS(x.read_into(std::span(part)), "read_into: i64[2,2] takes 32 bytes, but the buffer has 24");
  CHECK_THROWS_AS(index_select(x, 0, vector({0, 2}, DType::i64)).read_into(std::span(wide)), ExecutionError);
  CHECK(wide[0] == 1.5);
}

}  // namespace
}  // namespace frit::test
