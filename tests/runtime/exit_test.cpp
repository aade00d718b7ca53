// Each child leaves the process in its own way, with a cold kernel cache, while kernels compile. The
// simulated drivers abort if they are called after their teardown.

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <unistd.h>

#include "tests/harness/child.h"
#include "tests/harness/samples.h"

namespace frit::test {
namespace {

/// Needs a kernel of its own for each length, and a library's product on a GPU that has one.
Tensor chain(int length) {
  const Tensor x = ones({320, 330}, DType::f32, device());
  Tensor y = slice(device().type == DeviceType::xpu ? x : matmul(x, transpose(x)), 0, 0, 1);
  for (int i = 0; i <= length % 100; ++i) y = sin(y) + erf(y * i);
  return sum(y);
}

void compute_until(const std::atomic<bool>& is_over, int first_length) {
  for (int length = first_length; !is_over; ++length) chain(length).read();
}

void start_detached_threads() {
  static const std::atomic<bool> never = false;
  chain(0).read();
  for (const int first : {1, 11, 21}) std::thread(compute_until, std::cref(never), first).detach();
  // Each process meets the threads at another point.
  std::this_thread::sleep_for(std::chrono::milliseconds(getpid() % 23));
}

/// Makes the process's end take long enough for other threads to run into what has been torn down.
void linger_at_exit() {
  std::atexit([] { std::this_thread::sleep_for(std::chrono::milliseconds(30)); });
}

void register_note(Stream stream, const char* text) {
  const StreamGuard guard(stream);
  client().register_op(stream, {"note", {chain(3)}, {}},
                       [text](const OperationContext&) { std::puts(text); });
}

}  // namespace

TEST_CASE("child: return after a flush on a named stream", "[.child]") {
  linger_at_exit();
  const StreamGuard guard(Stream::named("other"));
  static std::vector<Tensor> results;
  for (int length = 1; length < 8; ++length) {
    results.push_back(chain(length));
    client().flush_queue();
  }
}

TEST_CASE("child: return while detached threads compute", "[.child]") {
  linger_at_exit();
  start_detached_threads();
}

TEST_CASE("child: exit on a thread that never used Frit", "[.child]") {
  linger_at_exit();
  start_detached_threads();
  std::thread([] { std::exit(0); }).join();
}

TEST_CASE("child: exit inside a custom op", "[.child]") {
  linger_at_exit();
  start_detached_threads();
  client().register_op(Stream::current(), {"leave", {}, {}}, [](const OperationContext&) { std::exit(0); });
  client().sync();
}

TEST_CASE("no way of leaving the process crashes", "[device][exit]") {
  const std::string way = GENERATE(
      "child: return after a flush on a named stream", "child: return while detached threads compute",
      "child: exit on a thread that never used Frit", "child: exit inside a custom op");
  const int starts = (device().type == DeviceType::cpu ? 9 : 1) * (full() ? 6 : 1);
  for (int start = 0; start < starts; ++start) {
    // The XPU test driver has a cache of its own, which could put off its compiler's start until the exit.
    const ChildResult child = run_child(way, {"FRIT_TEST_XPU_CACHE="});
    INFO(way << '\n' << child.output);
    REQUIRE(child.status == 0);
  }
}

TEST_CASE("child: a destructor that is older than Frit computes", "[.child]") {
  std::atexit([] {
    try {
      std::printf("total %g\n", sum(exp(zeros({5}, DType::f32, device()))).item<float>());
    } catch (const Error& error) {
      std::puts(error.what());
    }
  });
  chain(0).read();
}

TEST_CASE("after a vendor's teardown its device gives errors, and the CPU still computes", "[device][exit]") {
  const ChildResult child = run_child("child: a destructor that is older than Frit computes");
  CHECK(child.status == 0);
  CHECK_THAT(child.output,
             Catch::Contains(device().type == DeviceType::cpu ? "total 5" : "the process is exiting"));
}

TEST_CASE("child: a destructor joins a thread that computes", "[.child]") {
  static std::atomic<bool> is_over = false;
  static std::thread worker;
  std::atexit([] {
    is_over = true;
    worker.join();
    std::puts("joined");
  });
  chain(0).read();
  worker = std::thread(compute_until, std::cref(is_over), 1);
}

TEST_CASE("the host's destructors may join threads that use the CPU", "[exit]") {
  const ChildResult child = run_child("child: a destructor joins a thread that computes");
  CHECK(child.status == 0);
  CHECK_THAT(child.output, Catch::Contains("joined"));
}

TEST_CASE("child: custom ops have started", "[.child]") {
  register_note(Stream::named("other"), "on a named stream");
  std::thread([] { register_note(Stream::current(), "on a thread"); }).join();
}

TEST_CASE("started work that the host can see is finished at exit", "[device][exit]") {
  const ChildResult child = run_child("child: custom ops have started");
  CHECK(child.status == 0);
  CHECK_THAT(child.output, Catch::Contains("on a named stream") && Catch::Contains("on a thread"));
}

}  // namespace frit::test
