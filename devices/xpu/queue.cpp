#include "devices/xpu/queue.h"

#include <algorithm>
#include <limits>

namespace frit::devices::xpu {
namespace {

/// How far the host may get ahead. With `piece_bytes`, it bounds the rail's staging memory.
constexpr std::size_t max_running_lists = 32;
constexpr std::size_t piece_bytes = std::size_t{1} << 20;

constexpr std::uint64_t forever = std::numeric_limits<std::uint64_t>::max();

}  // namespace

Queue::Queue(const Context& context, std::uint32_t group, std::uint32_t engine) : context_(context) {
  const ze_command_queue_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                               .ordinal = group,
                                               .index = engine,
                                               .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  ze_command_queue_handle_t queue = nullptr;
  driver().create_queue(context.get(), context.device(), &description, &queue);
  queue_ = context.own(queue, driver().destroy_queue);
  native_ = {.context = context.get(), .device = context.device(), .queue = queue, .ordinal = group};
}

void Queue::submit(const List& list) {
  const std::scoped_lock lock(mutex_);
  make_room();
  execute({list, false});
}

bool Queue::is_running(const List& list) {
  const std::scoped_lock lock(mutex_);
  retire_finished();
  return std::ranges::count(running_, list, &Submission::list) > 0;
}

Queue::List Queue::submit_once(const std::function<void(CommandList&)>& record) {
  const std::scoped_lock lock(mutex_);
  make_room();
  const auto spare =
      std::find_if(spares_.rbegin(), spares_.rend(), [](const List& each) { return each.use_count() == 1; });
  const List list = spare == spares_.rend() ? create_list() : std::move(*spare);
  std::erase(spares_, nullptr);
  record(*list);
  execute({list, true});
  return list;
}

void Queue::upload(void* destination, std::span<const std::byte> source) {
  for (std::size_t done = 0; done < source.size(); done += piece_bytes) {
    const std::span<const std::byte> piece =
        source.subspan(done, std::min(piece_bytes, source.size() - done));
    submit_once(
        [&](CommandList& list) { list.record_upload(static_cast<std::byte*>(destination) + done, piece); });
  }
}

// Each piece is emptied while the next one arrives.
void Queue::download(std::span<std::byte> destination, const void* source) {
  const std::scoped_lock lock(download_mutex_);
  std::span<const std::byte> arrived;
  for (std::size_t done = 0; done < destination.size(); done += arrived.size()) {
    List& list = downloads_[done / piece_bytes % 2];
    // One is left running if waiting for it failed.
    if (!list || is_running(list)) list = create_list();
    const std::span<const std::byte> arriving = list->record_download(
        static_cast<const std::byte*>(source) + done, std::min(piece_bytes, destination.size() - done));
    submit(list);
    std::ranges::copy(arrived, destination.subspan(done - arrived.size()).begin());
    list->wait();
    arrived = arriving;
  }
  std::ranges::copy(arrived, destination.last(arrived.size()).begin());
}

bool Queue::is_idle(std::chrono::nanoseconds patience) {
  return is_ready(driver().wait_for_queue.attempt(queue_.get(), patience.count()),
                  "zeCommandQueueSynchronize");
}

void Queue::wait() {
  driver().wait_for_queue(queue_.get(), forever);
  const std::scoped_lock lock(mutex_);
  retire_finished();
}

bool Queue::drain() noexcept {
  const ze_result_t status = driver().wait_for_queue.attempt(queue_.get(), forever);
  warn_unless_done(status, "finish queued work");
  return status == ZE_RESULT_SUCCESS;
}

void Queue::make_room() {
  if (running_.size() >= max_running_lists) running_.front().list->wait();
  retire_finished();
}

void Queue::execute(const Submission& submission) {
  // In this order, no failure can leave a list running that nobody holds.
  running_.push_back(submission);
  try {
    submission.list->execute();
  } catch (...) {
    running_.pop_back();
    throw;
  }
}

void Queue::retire_finished() {
  while (!running_.empty() && running_.front().list->has_finished()) {
    const auto [list, is_borrowed] = std::move(running_.front());
    running_.pop_front();
    if (!is_borrowed) continue;
    list->release();
    spares_.push_back(list);
  }
}

}  // namespace frit::devices::xpu
