#include "tests/harness/samples.h"

namespace frit::test {
namespace {

using Catch::Contains;

constexpr std::int64_t mebibyte = 1 << 20;

Tensor bad_gather() { return gather(vector({1, 2, 3}), 0, vector({0, 7}, DType::i64)); }

/// Leaves the device that many more bytes until the end of the scope.
class Room {
 public:
  explicit Room(std::int64_t bytes) {
    client().sync_all();
    before_ = allocator_stats(device());
    set_bytes_limit(device(), before_.bytes_in_use + bytes);
  }
  ~Room() { set_bytes_limit(device(), before_.bytes_limit); }
  Room(const Room&) = delete;
  Room& operator=(const Room&) = delete;

  std::int64_t used() const { return allocator_stats(device()).bytes_in_use - before_.bytes_in_use; }

 private:
  AllocatorStats before_;
};

}  // namespace

TEST_CASE("a failed op marks its dependents and nothing else", "[device][faults]") {
  const ModeGuard mode(GENERATE(ExecutionMode::fused, ExecutionMode::op_by_op, ExecutionMode::reference));
  client().sync_all();
  Tensor good = vector({0, 0});
  for (int i = 0; i < 6; ++i) good = good + 1;
  Tensor bad = bad_gather();
  for (int i = 0; i < 21; ++i) {
    bad = bad + good;
    good = good + 1;
  }
  const auto names_cause =
      Contains("gather: index 7 is out of range for axis 0 of size 3, in op 7 of its window");
  CHECK(values(good) == Values{27, 27});
  CHECK_THROWS_WITH(bad.read(), names_cause);

  // In a later window too, and for every kind of read.
  const Tensor later = sum(bad) * 2;
  const Tensor beside = good * 2;
  CHECK_THROWS_WITH(client().read_tensor_float(later).get(), names_cause);
  CHECK_THROWS_AS(client().resolve_tensor_float(later), ExecutionError);
  CHECK(values(beside) == Values{54, 54});
  CHECK_NOTHROW(client().sync());
}

TEST_CASE("only a whole overwrite clears a fault", "[device][faults]") {
  const Tensor x = bad_gather();
  assign(slice(x, 0, 0, 1), 5);
  CHECK_THROWS_AS(x.read(), ExecutionError);
  assign(x, 6);
  CHECK(values(x) == Values{6, 6});

  const Tensor target = vector({0, 0});
  scatter_add(target, 0, vector({-1}, DType::i32), 1);
  CHECK_THROWS_WITH(target.read(), Contains("index -1 is out of range for axis 0 of size 2"));
}

TEST_CASE("sync reports once what no read has", "[device][faults]") {
  const Tensor x = bad_gather();
  client().flush_queue();
  CHECK_NOTHROW(client().sync(Stream::named("first")));
  bool has_run = false;
  CHECK_THROWS_AS(client().sync([&] { has_run = true; }), ExecutionError);
  CHECK_FALSE(has_run);
  CHECK_NOTHROW(client().sync());
  CHECK_THROWS_AS(x.read(), ExecutionError);

  const Tensor y = bad_gather();
  CHECK_THAT(client().try_sync([] {}).error().what(), Contains("index 7"));
  const Tensor z = bad_gather();
  CHECK_THROWS_AS(client().sync_all(), ExecutionError);
}

TEST_CASE("streams that never sync do not crowd out another's failure", "[device][faults][large]") {
  for (int i = 0; i < 1100; ++i) {
    const StreamGuard guard(Stream::named("careless " + std::to_string(i % 20)));
    const Tensor x = bad_gather();
    client().flush_queue();
  }
  const Tensor x = bad_gather();
  CHECK_THROWS_AS(client().sync(), ExecutionError);
  CHECK_THROWS_AS(client().sync_all(), ExecutionError);
}

TEST_CASE("a custom op that throws marks what it writes", "[device][faults]") {
  const auto queue = [](const Tensor& input, const Operation& code) {
    return client().register_op(Stream::current(), {"mine", {input}, {empty_like(input)}}, code)[0];
  };
  const Tensor failed =
      queue(vector({1}), [](const OperationContext&) { throw std::runtime_error("no luck"); });
  bool has_run = false;
  const Tensor dependent = queue(failed + 1, [&](const OperationContext&) { has_run = true; });
  CHECK_THROWS_WITH(dependent.read(), "the custom op mine failed: no luck");
  CHECK_FALSE(has_run);
}

TEST_CASE("a result that does not fit fails alone", "[device][faults]") {
  const Room room(64 * mebibyte);
  {
    const Tensor huge = ones({256 * mebibyte}, DType::f32, device());
    const Tensor small = vector({1, 2}) + 1;
    CHECK(values(small) == Values{2, 3});
    CHECK_THROWS_WITH(huge.read(),
                      Contains("out of memory: cannot allocate 1073741824 bytes") && Contains("a limit of"));
  }
  CHECK(room.used() == 0);
  CHECK_THROWS_AS(client().upload(std::vector<std::byte>(65 * mebibyte)), OutOfMemoryError);
}

TEST_CASE("a lack of memory keeps its type through ops, reads and syncs", "[device][faults]") {
  const Room room(mebibyte);
  const std::int64_t refusals = allocator_stats(device()).num_refusals;
  const Tensor huge = ones({mebibyte}, DType::f32, device());
  CHECK_THROWS_AS(client().sync(), OutOfMemoryError);
  CHECK_THROWS_AS(sum(huge).read(), OutOfMemoryError);
  CHECK_THROWS_AS(client().resolve_tensor_float(empty_like(huge)), OutOfMemoryError);
  CHECK(allocator_stats(device()).num_refusals > refusals);
}

TEST_CASE("a window that does not fit is not cut inside a kernel", "[device][faults]") {
  const Tensor points = counting({600});
  const Room room(mebibyte);
  const auto pairwise = [&] { return max(abs(unsqueeze(points, 0) - 2 * unsqueeze(points, 1))); };
  const Tensor before = pairwise();
  const Tensor too_large = ones({mebibyte}, DType::f32, device());
  const Tensor after = pairwise() + pairwise();
  CHECK(values(before) == Values{1198});
  CHECK(values(after) == Values{2396});
  CHECK_THROWS_AS(too_large.read(), ExecutionError);
}

TEST_CASE("running out of memory leaves another stream's expression whole", "[device][faults]") {
  const Tensor points = counting({600});
  const Room room(mebibyte);
  const Stream other = Stream::named("first");
  Tensor pairs = client().register_op(other, {OpCode::add, {unsqueeze(points, 0), unsqueeze(points, 1)}});
  CHECK_THROWS_AS(ones({mebibyte + 1}, DType::u8, device()).read(), ExecutionError);
  const Tensor largest =
      client().register_op(other, {.code = OpCode::reduce_max, .inputs = {pairs}, .axes = 0b11});
  pairs = {};
  CHECK(values(largest) == Values{1198});
}

TEST_CASE("an empty tensor needs no room", "[device][faults]") {
  const Room room(0);
  CHECK(client().resolve_tensor_float(empty({0}, DType::f32, device())).layout.sizes == Dims{0});
}

TEST_CASE("before it fails, an allocation finishes queued work and trims the pool", "[device][faults]") {
  const std::vector<std::uint8_t> host(mebibyte, 1);
  const Room room(3 * mebibyte / 2);
  const auto hold_in_other_queue = [&] {
    const StreamGuard guard(Stream::named("first"));
    return select(from_host(host, {mebibyte}, device()), 0, 5) + 1;
  };
  SECTION("for a result") {
    const Tensor first = hold_in_other_queue();
    const Tensor second = full({3 * mebibyte / 16}, 3, DType::i32, device());
    CHECK(values(select(second, 0, 9)) == Values{3});
    CHECK(values(first) == Values{2});
  }
  SECTION("for an upload") {
    const Tensor first = hold_in_other_queue();
    const Tensor second = hold_in_other_queue();
    CHECK(values(first + second) == Values{4});
  }
  const AllocatorStats after = allocator_stats(device());
  CHECK(after.bytes_reserved <= after.bytes_limit);
}

}  // namespace frit::test
