// The test driver is evidence only if its checks can fail.

#include <array>
#include <csignal>
#include <cstring>
#include <functional>
#include <thread>

#include <catch2/catch.hpp>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/xpu/checks/session.h"

namespace frit::test_driver {
namespace {

using Catch::Contains;

/// What a process that runs `program` prints, and then the name of the signal that ends it, if one does.
std::string outcome(const std::function<void(Session&)>& program) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    for (const int caught_by_catch : {SIGABRT, SIGSEGV}) std::signal(caught_by_catch, SIG_DFL);
    dup2(ends[1], STDERR_FILENO);
    Session session;
    program(session);
    _exit(0);
  }
  close(ends[1]);
  std::string output;
  for (char letter = 0; read(ends[0], &letter, 1) == 1;) output += letter;
  close(ends[0]);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return WIFSIGNALED(status) ? output + sigabbrev_np(WTERMSIG(status)) : output;
}

void show(int value) { fmt::print(stderr, "{} ", value); }

TEST_CASE("the loader's validation layer is on") {
  CHECK(outcome([](Session& session) {
          const ze_result_t status = zeCommandListCreate(session.context, session.device, nullptr, nullptr);
          show(status == ZE_RESULT_ERROR_INVALID_NULL_POINTER ? 1 : 0);
        }) == "1 ");
}

TEST_CASE("nothing runs until the host waits, and a closed list runs again") {
  CHECK(outcome([](Session& session) {
          session.copy(session.data, session.host);
          session.barrier();
          session.increment(session.data);
          session.barrier();
          session.copy(session.host, session.data);
          session.submit();
          show(zeCommandQueueSynchronize(session.queue, 0) == ZE_RESULT_NOT_READY ? *session.host : -1);
          *session.host = 40;
          session.wait();
          show(*session.host);
          session.execute();
          session.wait();
          show(*session.host);
        }) == "0 41 42 ");
}

TEST_CASE("the host cannot read device memory") {
  CHECK_THAT(outcome([](Session& session) { show(*session.data); }), Catch::EndsWith("SEGV"));
}

TEST_CASE("commands with no barrier between them race") {
  CHECK_THAT(outcome([](Session& session) {
               session.increment(session.data);
               session.copy(session.host, session.data);
               session.run();
             }),
             Contains("two commands race"));
  CHECK_THAT(outcome([](Session& session) {
               session.copy(session.data, session.host);
               session.submit();
               session.list = session.new_list();
               session.copy(session.host, session.data);
               session.run();
             }),
             Contains("two commands race"));
}

TEST_CASE("two queues race unless an event with a scope is between them") {
  const auto hand_over = [](bool awaits, ze_event_scope_flags_t scope) {
    return outcome([&](Session& session) {
      ze_event_handle_t event = session.new_event(scope);
      session.copy(session.data, session.host);
      check(zeCommandListAppendBarrier(session.list, event, 0, nullptr));
      session.submit();
      const Session first = session;
      session.queue = session.new_queue();
      session.list = session.new_list();
      if (awaits) check(zeCommandListAppendBarrier(session.list, nullptr, 1, &event));
      session.copy(session.allocate(sizeof(int)), session.data);
      session.submit();
      check(zeCommandQueueSynchronize(session.queue, UINT64_MAX));
      first.wait();
    });
  };
  CHECK(hand_over(true, ZE_EVENT_SCOPE_FLAG_DEVICE).empty());
  CHECK_THAT(hand_over(true, 0), Contains("two commands race"));
  CHECK_THAT(hand_over(false, ZE_EVENT_SCOPE_FLAG_DEVICE), Contains("two commands race"));
}

TEST_CASE("what queued work uses must be left alone") {
  const auto while_queued = [](const std::function<void(Session&, ze_kernel_handle_t)>& action) {
    return outcome([&](Session& session) {
      ze_kernel_handle_t kernel = session.increment(session.data);
      session.submit();
      action(session, kernel);
      session.wait();
    });
  };
  CHECK_THAT(while_queued([](Session& session, auto) { check(zeCommandListReset(session.list)); }),
             Contains("command list was reset while queued work uses it"));
  CHECK_THAT(while_queued([](Session& session, auto) { session.execute(); }),
             Contains("command list was executed again while queued work uses it"));
  CHECK_THAT(while_queued([](Session&, auto kernel) { check(zeKernelDestroy(kernel)); }),
             Contains("kernel was destroyed while queued work uses it"));
  CHECK_THAT(while_queued([](Session& session, auto) { check(zeMemFree(session.context, session.data)); }),
             Contains("which is freed or was never allocated"));
}

TEST_CASE("the device's limits hold") {
  const auto launch = [](int offset, std::uint32_t group_size, std::uint32_t groups) {
    return outcome([&](Session& session) {
      session.increment(session.data + offset, group_size, groups);
      session.run();
    });
  };
  CHECK(launch(0, model().max_group_size, Model::max_grid_width).empty());
  CHECK_THAT(launch(1, 1, 1), Contains("which is freed or was never allocated"));
  CHECK_THAT(launch(0, model().max_group_size + 1, 1),
             Contains("a group of 513 x 1 x 1 is beyond the limits"));
  CHECK_THAT(launch(0, 1, Model::max_grid_width + 1), Contains("a grid of 62 x 1 x 1 is beyond the limits"));
  CHECK_THAT(outcome([](Session& session) { session.allocate(model().max_allocation + 1); }),
             Contains("more than maxMemAllocSize"));
}

TEST_CASE("two threads may not record into one list") {
  CHECK_THAT(outcome([](Session& session) {
               const auto record = [&] {
                 for (int i = 0; i < 10'000'000; ++i) check(zeCommandListReset(session.list));
               };
               const std::jthread other(record);
               record();
             }),
             Contains("two threads use a command list or a kernel at once"));
}

}  // namespace
}  // namespace frit::test_driver
