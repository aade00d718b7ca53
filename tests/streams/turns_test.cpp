// Streams share the device, the host may interrupt a wait, and it sets the number of threads.

#include <filesystem>
#include <thread>

#include "tests/harness/child.h"
#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

using namespace std::chrono_literals;

struct Interrupt {};

class HandlerGuard {
 public:
  explicit HandlerGuard(WaitHandler handler) : previous_(set_wait_handler(handler)) {}
  ~HandlerGuard() { set_wait_handler(previous_); }
  HandlerGuard(const HandlerGuard&) = delete;
  HandlerGuard& operator=(const HandlerGuard&) = delete;

 private:
  WaitHandler previous_;
};

void interrupt_at_once(const TimedWait& wait) {
  if (!wait(1ms)) throw Interrupt();
}

/// Hundreds of products, which leave all its elements at 1. With many rows, they make a band on the CPU.
class Backlog {
 public:
  explicit Backlog(bool has_many_rows = false) {
    const bool is_simulated = device().type != DeviceType::cpu;
    // A band pauses after an amount of work that would take an emulator minutes.
    const bool is_band = has_many_rows && !is_simulated && emulator() == nullptr;
    const std::int64_t width = is_simulated || is_band ? 32 : 512;
    const std::int64_t rows = emulator() != nullptr ? 8 : width;
    weight_ = full({width, width}, 1.0 / static_cast<double>(width), DType::f32, device());
    start_ = ones({is_band ? 1 << 16 : rows, width}, DType::f32, device());
    client().sync();
    // Compiles.
    products(3).read();
    CHECK(values(vector({1, 2}) + 1) == Values{2, 3});
  }

  Tensor products(int count = 300) const {
    Tensor x = start_;
    for (int i = 0; i < count; ++i) x = matmul(x, weight_);
    return slice(x, 0, 0, 1);
  }

 private:
  Tensor weight_;
  Tensor start_;
};

bool is_ready(const std::future<HostData>& future) {
  return future.wait_for(0s) == std::future_status::ready;
}

// Streams that are made one after the other get different rails.
const Stream busy = Stream::named("busy");
const Stream quick = Stream::named("quick");

}  // namespace

TEST_CASE("a small read or sync passes another stream's backlog", "[device][streams][turns]") {
  const Backlog backlog(GENERATE(false, true));
  const StreamGuard on_busy(busy);
  const Tensor product = backlog.products();
  std::future<HostData> slow = client().read_tensor_float(product);
  std::this_thread::sleep_for(10ms);
  {
    const StreamGuard on_quick(quick);
    CHECK(values(vector({1, 2}) + 1) == Values{2, 3});
    client().sync();
  }
  CHECK_FALSE(is_ready(slow));
  CHECK(slow.get().values<float>()[5] == 1);
}

TEST_CASE("a stream that passes others still waits for what it depends on", "[device][streams][turns]") {
  const Backlog backlog;
  const Tensor shared = vector({1});
  const StreamGuard on_busy(busy);
  const Tensor before = slice(flatten(backlog.products(50)), 0, 0, 1) + shared;
  shared += slice(flatten(backlog.products(50)), 0, 0, 1);
  client().flush_queue();
  const StreamGuard on_quick(quick);
  shared *= 10;
  CHECK(values(shared) == Values{20});
  CHECK(values(before) == Values{2});
}

TEST_CASE("two streams may pause inside the same plan", "[device][streams][turns]") {
  const Backlog backlog;
  std::vector<std::future<HostData>> results;
  for (const int factor : {2, 3, 4, 5}) {
    const StreamGuard guard(factor % 2 == 0 ? busy : quick);
    const Tensor result = backlog.products(20) * factor;
    results.push_back(client().read_tensor_float(result));
  }
  for (const int factor : {2, 3, 4, 5}) CHECK(results[factor - 2].get().values<float>()[7] == factor);
}

TEST_CASE("an interrupted wait leaves its work to finish", "[device][streams][turns]") {
  const Backlog backlog;
  const Tensor product = backlog.products();
  bool has_run = false;
  {
    const HandlerGuard handler(interrupt_at_once);
    CHECK_THROWS_AS(product.read(), Interrupt);
    CHECK_THROWS_AS(client().sync([&] { has_run = true; }), Interrupt);
    CHECK_THROWS_AS(client().sync_all(), Interrupt);
  }
  CHECK(values(product)[5] == 1);
  client().sync();
  CHECK_FALSE(has_run);
}

TEST_CASE("a thread that is held back can be interrupted", "[streams][turns]") {
  const Tensor weight = full({256, 256}, 1.0 / 256, DType::f32);
  Tensor x = ones({256, 256});
  const auto run_ahead = [&] {
    for (int window = 0; window < 50; ++window) {
      for (int i = 0; i < 50; ++i) x = matmul(x, weight);
      GlobalFusionClient().flush_queue();
    }
  };
  {
    const HandlerGuard handler(interrupt_at_once);
    CHECK_THROWS_AS(run_ahead(), Interrupt);
  }
  CHECK(max(x).item<float>() == 1);
}

TEST_CASE("a failure is left for its own stream when another waits for all", "[device][streams][faults]") {
  Tensor bad;
  {
    const StreamGuard guard(busy);
    const auto range = nvtx_range("lookup");
    bad = gather(vector({1}), 0, vector({7}, DType::i64));
  }
  client().wait_for_all_streams();
  client().sync();
  CHECK_THROWS_WITH(client().sync(busy), Catch::StartsWith("lookup: gather: index 7 is out of range"));
}

TEST_CASE("child: count the threads that compute", "[.child]") {
  const Tensor x = ones({512, 512});
  CHECK(max(exp(matmul(x, x) / 512) - 1).item<float>() == Approx(1.71828));
  const auto threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  WARN("threads: " << cpu_thread_count() << " of " << threads);
}

TEST_CASE("the environment sets the number of threads", "[settings][turns]") {
  const auto output = [](const std::vector<std::string>& environment) {
    return run_child("child: count the threads that compute", environment).output;
  };
  // The other one is the server.
  CHECK_THAT(output({"FRIT_CPU_THREADS=1", "OMP_NUM_THREADS=2"}), Catch::Contains("threads: 1 of 2"));
  CHECK_THAT(output({"FRIT_CPU_THREADS=", "OMP_NUM_THREADS=1,4"}), Catch::Contains("threads: 1 of 2"));
  CHECK_THAT(output({"FRIT_CPU_THREADS=none"}), Catch::Contains("FRIT_CPU_THREADS: 'none' is not valid"));
}

TEST_CASE("no result depends on the number of threads", "[turns]") {
  const int before = cpu_thread_count();
  Generator generator = {.seed = 3};
  const Tensor x = normal(generator, {700, 600});
  GlobalFusionClient().sync();
  const auto compute = [&](int threads) {
    set_cpu_thread_count(threads);
    return concatenate({sum(matmul(softmax(x), transpose(x)), 0), reshape(sum(x), {1})}, 0)
        .to_vector<float>();
  };
  const std::vector<float> alone = compute(1);
  CHECK(cpu_thread_count() == 1);
  CHECK(std::ranges::equal(compute(4096), alone));
  CHECK(cpu_thread_count() < 4096);
  CHECK_REJECTS(set_cpu_thread_count(0), "set_cpu_thread_count: the count 0 is not positive");
  set_cpu_thread_count(before);
}

}  // namespace frit::test
