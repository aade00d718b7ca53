#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <frit/xpu.h>

#include "devices/xpu/command_list.h"

namespace frit::devices::xpu {

/// A command queue, which holds each list until it has run. Thread-safe.
class Queue {
 public:
  using List = std::shared_ptr<CommandList>;

  /// Refers to the context.
  Queue(const Context& context, std::uint32_t group, std::uint32_t engine);
  ~Queue() { drain(); }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  XpuQueue& native() { return native_; }

  /// A list for the caller to keep, and to submit whenever it is not running.
  List create_list() const { return std::make_shared<CommandList>(context_, queue_, native_.ordinal); }
  void submit(const List& list);
  bool is_running(const List& list);

  /// Submits a list that `record` fills, and which is used for something else once it has run and the caller
  /// has let go of it.
  List submit_once(const std::function<void(CommandList&)>& record);

  void upload(void* destination, std::span<const std::byte> source);
  void download(std::span<std::byte> destination, const void* source);

  /// Waits for that long at most.
  bool is_idle(std::chrono::nanoseconds patience = {});
  void wait();
  /// `wait` for destructors. False if it failed, so that work may still be running.
  bool drain() noexcept;

 private:
  struct Submission {
    List list;
    bool is_borrowed;  ///< From `spares_`.
  };

  // These need the mutex.
  void make_room();
  void execute(const Submission& submission);
  void retire_finished();

  const Context& context_;
  Shared<ze_command_queue_handle_t> queue_;
  XpuQueue native_;

  // Apart, so that an upload never waits behind a download that is waiting for the device.
  std::mutex download_mutex_;
  std::array<List, 2> downloads_;

  std::mutex mutex_;
  std::deque<Submission> running_;
  std::vector<List> spares_;
};

}  // namespace frit::devices::xpu
