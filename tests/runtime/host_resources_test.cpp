// What the host supplies: memory, a log, threads and devices.

#include <future>

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "tests/harness/child.h"
#include "tests/runtime/graphs/helpers.h"

namespace frit::test {
namespace {

/// Hands out pieces of one resolved tensor, and never the same one twice.
class Slab final : public DeviceAllocator {
 public:
  void* allocate(const MemoryRequest& request) override {
    if (used_ + request.bytes > memory_.element_count()) return nullptr;
    held += request.bytes;
    return start_ + skew + std::exchange(used_, used_ + request.bytes);
  }
  void deallocate(void* /*block*/, const MemoryRequest& request) noexcept override { held -= request.bytes; }

  bool has(const Tensor& x) const {
    const auto* data = client().resolve_tensor_float(x).data<std::uint8_t>();
    return data >= start_ && data < start_ + used_;
  }

  std::int64_t held = 0;
  int skew = 0;

 private:
  Tensor memory_ = zeros({1 << 16}, DType::u8, device());
  std::uint8_t* start_ = client().resolve_tensor_int(memory_).data<std::uint8_t>();
  std::int64_t used_ = 0;
};

/// Takes the log until the end of the scope.
struct Log {
  Log() {
    set_log_sink([this](int level, std::string_view message) {
      lines.push_back(std::to_string(level) + ' ' + std::string(message));
    });
  }
  ~Log() { set_log_sink({}); }
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  std::vector<std::string> lines;
};

TEST_CASE("a device takes its memory from the host's allocator, and gives all of it back", "[device][host]") {
  client().sync_all();
  const Tensor older = vector({1, 2});
  const auto slab = std::make_shared<Slab>();
  set_allocator(device(), slab);
  Tensor x = older * 2;
  CHECK(values(x) == Values{2, 4});
  CHECK(slab->has(x));
  CHECK_FALSE(slab->has(older));
  CHECK_THROWS_WITH(zeros({1 << 16}, DType::f32, device()).read(), Catch::Contains("out of memory"));
  slab->skew = 8;
  CHECK_THROWS_WITH(zeros({500}, DType::f32, device()).read(),
                    Catch::Contains("is not aligned to 256 bytes"));

  set_allocator(device(), nullptr);
  CHECK_FALSE(slab->has(x + 1));
  CHECK(slab->held == 256);
  x = {};
  client().sync();
  CHECK(slab->held == 0);
  CHECK(slab.use_count() == 1);
}

TEST_CASE("the host's log hears of a graph module that never occurs", "[device][host]") {
  const Tensor x = grid();
  const Log log;
  {
    const PolicyGuard policy({.modules = {"attn", "mpl"}});
    for (const char* name : {"attn", "mlp"}) {
      const auto scope = module_scope(name);
      (x + 1).read();
    }
  }
  CHECK(log.lines == std::vector<std::string>{"1 the graph policy names the module 'mpl', but none of 2 "
                                              "plans has had an op in a module_scope of that name"});
}

TEST_CASE("child: a missing module", "[.child]") { grid(); }

TEST_CASE("a graph module that never occurs gets a warning at exit", "[host]") {
  CHECK_THAT(run_child("child: a missing module", {"FRIT_GRAPH_MODULES=atn"}).output,
             Catch::Contains("frit warning: the graph policy names the module 'atn'"));
}

TEST_CASE("kernels and compiles run on the host's threads, which may themselves wait for Frit",
          "[device][host]") {
  const int previous = cpu_thread_count();
  const auto total = [] { return values(sum(sum(ones({1024, 512}, DType::f32, device()) * 2, 0)))[0]; };
  std::atomic<int> tasks = 0;
  set_task_arena(3, [&](const std::function<void()>& /*never run*/) { ++tasks; });
  client().clear_caches();
  CHECK(total() == 1 << 20);
  CHECK(tasks > 0);
  CHECK(cpu_thread_count() == 3);

  tbb::task_arena arena(2);
  set_task_arena(arena);
  std::atomic<int> right = 0;
  arena.execute([&] { tbb::parallel_for(0, 4, [&](int) { right += total() == 1 << 20 ? 1 : 0; }); });
  CHECK(right == 4);
  set_cpu_thread_count(previous);
  CHECK_REJECTS(set_task_arena(2, nullptr), "set_task_arena: the function is empty");
}

TEST_CASE("each thread has a default device", "[device][host]") {
  {
    const DeviceGuard guard(device());
    Generator generator;
    for (const Tensor& x :
         {empty({1}), zeros({1}), arange(2), from_host(std::vector{1}, {1}), normal(generator, {1})}) {
      CHECK(x.device() == device());
    }
    CHECK(GlobalFusionClient() == client());
    const DeviceGuard inner(Device::xpu(7));
    CHECK(default_device() == Device::xpu(7));
    CHECK(std::async(std::launch::async, default_device).get() == Device::cpu());
  }
  CHECK(default_device() == Device::cpu());
}

TEST_CASE("child: more CPU devices", "[.child]") {
  CHECK_THROWS_AS(GlobalFusionClient(Device::cpu(2)), DeviceError);
  set_cpu_device_count(3);
  CHECK(values(to_device(vector({1, 2}), Device::parse("cpu:2")) + 1) == Values{2, 3});
  CHECK_REJECTS(set_cpu_device_count(2), "set_cpu_device_count: 2 would leave out cpu:2, which is in use");
  CHECK_REJECTS(set_cpu_device_count(33), "set_cpu_device_count: the count must be from 1 to 32, not 33");
}

TEST_CASE("the host chooses the number of CPU devices", "[device][host]") {
  const ChildResult child = run_child("child: more CPU devices", {"FRIT_CPU_DEVICES=1"});
  CAPTURE(child.output);
  CHECK(child.status == 0);
}

}  // namespace
}  // namespace frit::test
