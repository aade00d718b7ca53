#include <atomic>
#include <future>
#include <thread>

#include "tests/harness/samples.h"

namespace frit::test {

TEST_CASE("each thread has a stream, and streams can be named", "[streams]") {
  const Stream own = Stream::current();
  std::jthread([&] { CHECK(Stream::current() != own); }).join();
  {
    const StreamGuard guard(Stream::named("loader"));
    CHECK(Stream::current() == Stream::named("loader"));
    CHECK(Stream::current().name() == "loader");
  }
  CHECK(Stream::current() == own);
}

TEST_CASE("a tensor from one stream is used, read and dropped on another", "[device][streams]") {
  Tensor x = vector({7});
  Tensor y;
  {
    const StreamGuard guard(Stream::named("first"));
    y = x + 1;
  }
  Tensor filler;
  std::jthread([&] {
    x = {};
    filler = full({1}, 99, DType::f32, device());
    client().sync();
  }).join();
  CHECK(values(y * 2) == Values{16});
  CHECK(values(y) == Values{8});
  CHECK(values(filler) == Values{99});
}

TEST_CASE("a write waits for another stream's queued read", "[device][streams]") {
  const Tensor x = vector({1, 2});
  const Tensor before = client().register_op(Stream::named("first"), {OpCode::add, {x, 10}});
  assign(slice(x, 0, 1), 5);
  CHECK(values(x) == Values{1, 5});
  CHECK(values(before) == Values{11, 12});
}

TEST_CASE("streams that only read one tensor leave each other's windows open", "[device][streams]") {
  const Tensor weights = vector({1, 2});
  const std::array streams = {Stream::named("first"), Stream::named("second")};
  const Stats work = count([&] {
    std::vector<Tensor> totals = {weights, weights};
    for (int i = 0; i < 20; ++i) {
      totals[i % 2] = client().register_op(streams[i % 2], {OpCode::add, {totals[i % 2], weights}});
    }
    return totals;
  });
  CHECK(work.kernels_launched == 2);
}

TEST_CASE("a thread that exits has its queue flushed", "[device][streams]") {
  const Tensor x = vector({1});
  client().sync_all();
  const std::int64_t before = ops_run();
  std::jthread([&] { x += 1; }).join();
  CHECK(ops_run() == before + 1);
}

TEST_CASE("readers of a tensor that one thread replaces see whole values", "[device][streams]") {
  const bool in_place = GENERATE(false, true);
  constexpr int updates = 5000;
  std::mutex mutex;
  Tensor shared = zeros({40}, DType::i32, device());
  std::atomic<bool> is_done = false;
  std::atomic<int> torn_reads = 0;
  const auto snapshot = [&] {
    const std::scoped_lock lock(mutex);
    return shared;
  };
  {
    std::vector<std::jthread> readers;
    for (int i = 0; i < 6; ++i) {
      readers.emplace_back([&] {
        do {
          const std::vector<int> seen = clone(snapshot()).to_vector<int>();
          if (seen != std::vector<int>(40, seen[0])) ++torn_reads;
        } while (!is_done);
      });
    }
    for (int i = 0; i < updates; ++i) {
      if (in_place) {
        snapshot() += 1;
      } else {
        const Tensor next = snapshot() + 1;
        const std::scoped_lock lock(mutex);
        shared = next;
      }
      // Windows of every length would each compile a kernel.
      if (i % 4 == 0) client().flush_queue();
    }
    is_done = true;
  }
  CHECK(torn_reads == 0);
  CHECK(values(shared) == Values(40, updates));
}

TEST_CASE("many threads share one stream", "[device][streams]") {
  const Tensor total = zeros({3}, DType::i64, device());
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 8; ++i) {
      threads.emplace_back([&] {
        const StreamGuard guard(Stream::named("common"));
        for (int k = 0; k < 500; ++k) total += 1;
      });
    }
  }
  CHECK(values(total) == Values(3, 4000));
}

TEST_CASE("a million ops without a read take flat memory", "[device][streams]") {
  Tensor x = vector({0}, DType::i32);
  client().sync_all();
  const std::int64_t before = allocator_stats(device()).bytes_in_use;
  std::int64_t most = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    x = x + 1;
    if (i % 10'000 == 0) most = std::max(most, allocator_stats(device()).bytes_in_use);
  }
  CHECK(x.item<int>() == 1'000'000);
  CHECK(most - before < 4096);
}

TEST_CASE("dropped uploads end the window that holds them", "[device][streams][large]") {
  const std::vector<float> host(std::size_t{8} << 20, 1);
  Tensor total = zeros({}, DType::f32, device());
  const Stats work = count([&] {
    for (int i = 0; i < 20; ++i) total = total + select(from_host(host, {std::ssize(host)}, device()), 0, i);
    return std::vector<Tensor>{};
  });
  CHECK(total.item<float>() == 20);
  CHECK(work.plan_hits + work.plan_misses >= 3);
  trim_memory(device());
}

TEST_CASE("a network's first layers start while the next are issued", "[streams]") {
  if (device().type != DeviceType::cpu) return;
  std::vector<Tensor> weights;
  for (int i = 0; i < 40; ++i) weights.push_back(full({8, 8}, 0.125, DType::f32, device()));
  const auto windows = [&](std::size_t distinct) {
    Tensor x = ones({2, 8}, DType::f32, device());
    const Stats work = count([&] {
      for (std::size_t i = 0; i < weights.size(); ++i)
        x = maximum(matmul(x, weights[i % distinct]) + 1, 0) * 2 / 2 + 0;
      return std::vector<Tensor>{};
    });
    CHECK(values(x) == Values(16, 41));
    CHECK(work.kernels_launched == 40);  // No cut comes between a product and its epilogue.
    return work.plan_hits + work.plan_misses;
  };
  CHECK(windows(weights.size()) > 2);
  CHECK(windows(4) == 1);
}

TEST_CASE("a producer that runs ahead of the server is held back", "[device][streams]") {
  client().sync_all();
  std::promise<void> release;
  std::atomic<int> flushes = 0;
  std::atomic<int> flushes_at_release = 0;
  const Tensor x = vector({0});
  client().register_op(Stream::current(), {"block", {}, {}}, [&](const OperationContext&) {
    release.get_future().wait();
    flushes_at_release = flushes.load();
  });
  std::jthread producer([&] {
    for (; flushes < 50; ++flushes) {
      x += 1;
      client().flush_queue();
    }
  });
  while (flushes < 3) std::this_thread::yield();
  // Only a broken runtime uses this time, to run ahead.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  release.set_value();
  producer.join();
  CHECK(flushes_at_release <= 4);
  CHECK(values(x) == Values{50});
}

}  // namespace frit::test
