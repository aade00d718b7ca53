// Processes in which a rank goes wrong. `test_processes.py` starts them, and reads what they print.

#include <csignal>
#include <iostream>
#include <thread>

#include "tests/distributed/ranks.h"

namespace frit::test {
namespace {

using namespace std::chrono_literals;

/// The status makes the launcher end the other ranks.
[[noreturn]] void report(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    std::cout << "error: " << error.what() << '\n';
  }
  std::exit(3);
}

TEST_CASE("rank 1 is stopped between collectives", "[.child]") {
  const Tensor x = counting({2});
  all_reduce(group(), x).read();
  group().set_timeout(500ms);
  if (group().rank_of(device()) == 1) std::raise(SIGSTOP);
  report([&] { (all_reduce(group(), x) + 1).read(); });
}

TEST_CASE("rank 1 is stopped while data moves", "[.child]") {
  const Tensor x = zeros({8 << 20}, DType::f16, device());
  all_reduce(group(), x).read();
  group().set_timeout(2s);
  all_reduce(group(), x);
  if (group().rank_of(device()) == 1) {
    std::this_thread::sleep_for(20ms);
    std::raise(SIGSTOP);
  }
  report([&] {
    all_reduce(group(), x);
    client().sync_collective();
  });
}

TEST_CASE("a rank never sets up", "[.child]") {
  report([] { group(); });
}

TEST_CASE("the other NCCL rank never sets up", "[.child]") {
  report([] { CollectiveGroup::over_nccl(device(), create_nccl_id(), 0, 2, 200ms); });
}

TEST_CASE("the processes disagree on a shape", "[.child]") {
  const CollectiveGroup ranks = group();
  CHECK_THROWS_WITH(all_reduce(ranks, counting({2 + ranks.rank_of(device())})).read(),
                    "all_reduce in the group " + ranks.name() +
                        ": the ranks disagree: rank 0 called all_reduce(f32[2], sum), and rank 1 called "
                        "all_reduce(f32[3], sum)");
  CHECK(values(all_reduce(group(), counting({2}))) == Values{0, 2});
}

TEST_CASE("rank 1 leaves without waiting for its collective", "[.child]") {
  const Tensor total = all_reduce(group(), counting({2}));
  if (group().rank_of(device()) == 0) CHECK(values(total) == Values{0, 2});
}

}  // namespace
}  // namespace frit::test
