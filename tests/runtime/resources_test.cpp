// What Frit takes from its host process stays bounded.

#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include <malloc.h>
#include <unistd.h>

#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

/// The CPU ticks and context switches of each other thread. The CUDA driver's own threads poll, and are left
/// out.
std::map<std::string, std::string> activity_of_other_threads() {
  constexpr int user_ticks_field = 11;  // after the name
  std::map<std::string, std::string> activity;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream stat(thread.path() / "stat");
    std::string name;
    std::getline(stat, name, ')');
    if (thread.path().filename() == std::to_string(gettid()) || name.find("(cuda") != std::string::npos)
      continue;
    const std::vector<std::string> fields(std::istream_iterator<std::string>(stat), {});
    if (fields.empty()) continue;  // It has just ended.
    activity[name] = fields.at(user_ticks_field) + " + " + fields.at(user_ticks_field + 1) + " ticks";
    std::ifstream status(thread.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line.find("ctxt_switches") != std::string::npos) activity[name] += ", " + line;
    }
  }
  return activity;
}

std::int64_t heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace

TEST_CASE("an idle runtime neither runs nor wakes", "[device][resources]") {
  using namespace std::chrono_literals;
  const Tensor large = ones({1 << 20}) + 1;  // starts the CPU's pool
  const Tensor moved = to_device(slice(large, 0, 0, 4), device());
  CHECK(client().read_tensor_float(moved).get().values<float>()[3] == 2);
  const Tensor still_queued = moved + 1;

  // The pool spins for a moment before it sleeps.
  std::this_thread::sleep_for(100ms);
  auto after = activity_of_other_threads();
  decltype(after) before;
  for (int attempt = 0; attempt < 10 && before != after; ++attempt) {
    std::this_thread::sleep_for(1100ms);
    before = std::exchange(after, activity_of_other_threads());
  }
  CHECK_FALSE(after.empty());
  CHECK(after == before);
}

TEST_CASE("a million ops that are dropped unread leave nothing behind", "[device][resources]") {
  const auto add_ones = [](Tensor x, int times) {
    for (int i = 0; i < times; ++i) x = x + 1;
    return x;
  };
  client().sync_all();
  const std::int64_t on_device = allocator_stats(device()).bytes_in_use;
  Tensor x = add_ones(vector({0}, DType::i32), 20'000);  // compiles
  const std::int64_t on_heap = heap_bytes();
  x = add_ones(x, 1'000'000);
  CHECK(heap_bytes() - on_heap < 8'000'000);  // The records alone would take 36 MB.
  x = {};
  client().sync();
  CHECK(allocator_stats(device()).bytes_in_use == on_device);
}

TEST_CASE("a chain at every length keeps few kernels and graphs, and little memory", "[device][resources]") {
  const PolicyGuard policy({});
  trim_memory(device());
  const std::int64_t reserved = allocator_stats(device()).bytes_reserved;
  const Stats work = count([] {
    for (int length = 1; length <= 2000; length += device().type == DeviceType::cpu || full() ? 1 : 97) {
      const Tensor x = balance(ones({length, 2}, DType::f32, device()), 2);
      if (values(x).back() != 0.5) FAIL("wrong for " << length);
    }
    return std::vector<Tensor>();
  });
  CHECK(work.graph_replays > 0);
  CHECK(work.compiles <= 12);
  CHECK(graph_cache_stats(device()).graphs <= 6);
  CHECK(allocator_stats(device()).bytes_reserved - reserved < 1'000'000);
}

}  // namespace frit::test
