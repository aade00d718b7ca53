#pragma once

#include <functional>
#include <vector>

#include "tests/xpu/driver/clock.h"

namespace frit::test_driver {

struct Queue;

struct Event : Object {
  static constexpr std::string_view name = "event";

  bool carries_writes = false;  ///< Its scopes reach other queues.
  bool is_signalled = false;
  Queue* signaller = nullptr;  ///< The queue that has its signal, and has not got to it.
  Clock clock;
};

/// Commands with no order among them, and the barrier that ends them, if there is one.
struct Segment {
  std::vector<std::function<void(const Moment&)>> commands;
  bool has_barrier = false;
  std::vector<Event*> awaited;
  Event* signalled = nullptr;
};

struct List : Object {
  static constexpr std::string_view name = "command list";

  const Device* device = nullptr;
  std::uint32_t group = 0;
  bool is_closed = false;
  std::vector<Segment> segments{1};
  /// The kernels, events and allocations that its commands name. Pointers to them hold while all exist.
  std::vector<Id> uses;
};

}  // namespace frit::test_driver
