#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include <frit/stream.h>

#include "streams/dispatcher.h"
#include "streams/open_window.h"
#include "streams/stream_state.h"

// The order between streams. Batches that conflict run in the order in which they close, so it is enough that
// a window which writes a storage closes before another stream uses it, and one that reads it before another
// writes it. Claims detect those cases; streams that only read the same tensors never disturb each other.

namespace frit::streams {

class DeviceQueues;

/// One stream's queue on one device.
struct Queue {
  Queue(DeviceQueues& owner, detail::StreamState& stream, StoragePool& pool)
      : owner(owner), stream(stream), window(pool) {}

  DeviceQueues& owner;
  detail::StreamState& stream;
  std::mutex mutex;
  OpenWindow window;
  Tape* tape = nullptr;           ///< Set while the stream is captured.
  int open_meanings = 0;          ///< While there is one, no bound ends the window.
  std::int64_t started_work = 0;  ///< The batches with work in them that went to the dispatcher.
};

/// All the queues of one device. Thread-safe.
class DeviceQueues {
 public:
  using Completion = std::function<void(const Batch&)>;

  DeviceQueues(StoragePool& pool, Dispatcher& dispatcher, ExecutionMode mode);

  Device device() const { return pool_.device(); }
  Dispatcher& dispatcher() { return dispatcher_; }

  Queue& queue_of(Stream stream) {
    dispatcher_.require_running();
    detail::StreamState& state = detail::StreamState::of(stream);
    Queue* queue = state.queues[number_].load(std::memory_order_acquire);
    return queue != nullptr ? *queue : add_queue(state);
  }

  /// Validates an op and queues it. Returns the storage of its result, and fills in that one's dtype and its
  /// layout, which must be blank.
  TensorHandle enqueue(Queue& queue, const OperationIr& op, DType& dtype, Layout& layout);

  /// Closes the queue's window, with a completion that may touch `uses`. The caller starts or awaits the
  /// ticket.
  Ticket submit(Queue& queue, std::span<const Use> uses, Completion completion,
                Purpose purpose = Purpose::work);

  /// The same for a completion that hands one storage to the host. Unless the window is in its way, that is a
  /// batch of its own, which may pass the window. A use that writes pins the storage.
  ///
  /// If no work at all is in the way, and the storage `is_plain`, this thread calls `shortcut` instead,
  /// beside the server, and the ticket is 0.
  Ticket submit_look(Queue& queue, Use use, const std::function<Completion()>& make_completion,
                     Purpose purpose, const std::function<void()>& shortcut = {});

  /// Starts the windows that write the storage. Returns whether any write has yet to be launched.
  bool start_writes(Storage& storage);

  /// The same for a completion that a capture may keep, and call in each replay. The ticket is then 0.
  Ticket submit_repeatable(Queue& queue, std::span<const Use> uses, Completion completion);

  /// Queues the ops that `meaning` registers on this thread and queue, inside a range of its own, and notes
  /// that `code` could stand for them. It is left out if their window ends meanwhile, or gets other ops.
  void enqueue_with_alternative(Queue& queue, const std::function<void()>& meaning, std::span<const Use> uses,
                                const Completion& code);

  /// As `OpenWindow::append`, and claims the storages first.
  void enqueue_taped(Queue& queue, const Batch& taped, std::span<Storage*> storages,
                     const OpenWindow::Patch& patch);

  /// A batch of nothing but a completion, which closes no window.
  Ticket submit(Completion completion, Purpose purpose);

  /// Between these two, the queue's windows go to the tape, and `submit` throws `CallError`. The work of the
  /// other queues leaves its mark on the storages that it touches.
  void start_taping(Queue& queue, Tape& tape);
  void stop_taping(Queue& queue);
  static void require_not_captured(Queue& queue);

  static int op_count(Queue& queue);

  /// Close the window or windows, and start them. They leave a captured stream alone, and only the first
  /// holds back a caller that is too far ahead.
  void flush(Queue& queue, Interruption interruption = Interruption::allowed);
  /// The same, unless the window is being kept whole. Nobody has asked for its results, so it is cut short.
  /// A slight window, if no other is in line, is left for whoever comes next to wait or to start one.
  void flush_if_allowed(Queue& queue, bool is_slight = false);
  void flush_all();
  /// The same without waking the server, for a caller that is about to wait, and so to run them itself.
  void close_all();
  /// Only the windows that would free memory. Another thread's may be in mid-expression, holding values that
  /// it is about to drop.
  void flush_to_free_memory();

  ExecutionMode mode() const { return mode_; }
  void set_mode(ExecutionMode mode);

 private:
  /// A locked queue whose window has its claims.
  struct Hold {
    std::unique_lock<std::mutex> lock;
    Ticket last_closed = 0;  ///< Of the windows that were in the way; 0 if there was none.
  };

  Queue& add_queue(detail::StreamState& stream);
  TensorHandle validate_and_append(Queue& queue, Hold hold, const OperationIr& op, DType& dtype,
                                   Layout& layout);
  TensorHandle enqueue_through_copy(Queue& queue, OperationIr op, int input, DType& dtype, Layout& layout);
  /// Both unlock the queue and start what was closed. The first closes a window that has reached a bound.
  Ticket cut_short(Queue& queue);
  void cut(Queue& queue, Hold hold);
  void release(Hold hold);
  Hold lock_and_claim(Queue& queue, std::span<const Use> uses, std::string_view user);
  Hold take_over(Queue& queue, std::span<const Use> uses);
  std::vector<Queue*> all_queues();
  Ticket close_if(Queue& queue, bool (OpenWindow::*condition)() const);
  void flush_each_if(bool (OpenWindow::*condition)() const);
  Ticket close(Queue& queue);
  Ticket close_with(Queue& queue, std::span<const Use> uses, Completion completion, Purpose purpose);
  void note_uncaptured_work(Queue& queue) const;

  const int number_;
  StoragePool& pool_;
  Dispatcher& dispatcher_;
  std::atomic<ExecutionMode> mode_;
  std::atomic<std::uint32_t> captures_begun_ = 0;
  std::atomic<int> open_captures_ = 0;
  std::mutex queues_mutex_;  ///< Taken before any queue's, and by whoever needs more than one.
  std::deque<Queue> queues_;
};

}  // namespace frit::streams
