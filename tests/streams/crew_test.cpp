#include "support/crew.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include <catch2/catch.hpp>

namespace frit {
namespace {

void here(const Crew::Task& work) { work(0); }

/// A host that waits, and never tires of helping.
std::jthread host_of(Crew& crew) {
  return std::jthread([&crew](const std::stop_token& stop) {
    while (!stop.stop_requested()) crew.help([&] { return !stop.stop_requested(); });
  });
}

TEST_CASE("a server shares its loops only with a host that is coming, or is there and awake", "[streams]") {
  Crew crew;
  const auto is_shared = [] { return Crew::try_run(4, [](std::int64_t) {}, here); };
  CHECK_FALSE(is_shared());
  for (const bool expects_host : {false, true}) {
    const Crew::Lead lead(&crew, expects_host);
    crew.waiting = crew.asleep = 0;
    CHECK(is_shared() == expects_host);
    crew.waiting = 1;
    CHECK(is_shared());
    crew.asleep = 1;
    CHECK_FALSE(is_shared());
  }
}

TEST_CASE("a server and its host run each task once, from either end", "[streams]") {
  Crew crew;
  const Crew::Lead lead(&crew, true);
  const std::jthread host = host_of(crew);
  for (int count = 2; count < 200; ++count) {
    std::vector<std::thread::id> runners(count);
    std::atomic<int> runs = 0;
    std::atomic<int> ends_begun = 0;
    const auto task = [&](std::int64_t index) {
      if (index == 0 || index == count - 1) ++ends_begun;
      while (ends_begun < 2) std::this_thread::yield();
      runners[index] = std::this_thread::get_id();
      ++runs;
    };
    REQUIRE(Crew::try_run(count, task, here));
    CHECK(runs == count);
    CHECK(runners.front() == std::this_thread::get_id());
    CHECK(runners.back() == host.get_id());
    CHECK(std::ranges::count(runners, std::thread::id()) == 0);
  }
}

TEST_CASE("what the host's task throws reaches the server", "[streams]") {
  Crew crew;
  const Crew::Lead lead(&crew, true);
  const std::jthread host = host_of(crew);
  std::atomic<bool> has_begun = false;
  const auto task = [&](std::int64_t index) {
    if (index == 1) {
      has_begun = true;
      throw std::length_error("from the host");
    }
    while (!has_begun) std::this_thread::yield();
  };
  CHECK_THROWS_AS(Crew::try_run(2, task, here), std::length_error);
  CHECK(Crew::try_run(2, [](std::int64_t) {}, here));
}

TEST_CASE("a host that gets no task gives up", "[streams]") {
  Crew crew;
  CHECK_FALSE(crew.help([] { return true; }));
}

}  // namespace
}  // namespace frit
