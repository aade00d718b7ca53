#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>

#include "runtime/distributed/agreement.h"
#include "runtime/distributed/channel.h"
#include "runtime/distributed/rank_queue.h"
#include "runtime/distributed/worker.h"

namespace frit::detail {

/// The ranks of a group that this process has, and the thread that makes their calls. A server only hands its
/// part over, and that thread does all the waiting, so neither the host's nor the device's queues ever wait
/// for another rank. Thread-safe, and never destroyed.
class Group {
 public:
  struct Members {
    std::string name;
    std::vector<Device> devices;  ///< Of the local ranks.
    int first_rank = 0;
    int size = 0;
  };

  /// `worker` has made the communicator. It serves the group from now on, and retires when that fails.
  static Group& start(Members members, std::unique_ptr<devices::Communicator> communicator,
                      distributed::Worker& worker, Timeout timeout);
  static Group& of(const CollectiveGroup& handle) { return *handle.group_; }
  /// Ends the calls that the device has begun to fill, in every group, or with `is_last` those of all
  /// devices.
  static void keep_promises(Device device, bool is_last);
  CollectiveGroup handle() { return CollectiveGroup(*this); }

  const Members& members() const { return members_; }
  bool can_reduce(DType dtype) const { return communicator_->can_reduce(dtype); }
  void set_timeout(Timeout timeout) { timeout_ = timeout; }
  std::int64_t call_count() const { return call_count_; }
  bool has_failed() const;

  /// Queues the part of the rank on that device, on the current stream.
  void queue(Device device, const distributed::Description& description, DType carried_as,
             std::span<const streams::Use> uses);

  /// The same for a message, to or from a tensor that is fresh and contiguous.
  void queue_message(const Tensor& tensor, int peer, bool sends);

 private:
  using Lock = std::unique_lock<std::mutex>;

  Group(Members members, std::unique_ptr<devices::Communicator> communicator, Timeout timeout);

  void close_at_exit(int status);

  void arrive(distributed::RankQueue& queue, distributed::Request& request,
              std::unique_ptr<distributed::Handover> handover);
  void serve();
  std::optional<int> call_length() const;
  bool wait_for_request(Lock& lock);
  distributed::Offers wait_for_ranks(Lock& lock, Deadline deadline);
  std::size_t make_call(const distributed::Offers& offers, Deadline deadline);
  void fail_all(const std::string& cause);
  std::string message_for(const distributed::Request& request, std::string_view cause) const;

  const Members members_;
  const std::unique_ptr<devices::Communicator> communicator_;
  std::atomic<Timeout> timeout_;
  std::atomic<std::int64_t> call_count_ = 0;

  mutable std::mutex mutex_;  ///< Never held while a dispatcher is called.
  std::condition_variable changed_;
  std::vector<distributed::RankQueue> queues_;  ///< For each local rank.
  std::map<std::pair<devices::Route, bool>, distributed::Channel> channels_;
  std::optional<std::string> failure_;
  bool has_last_request_ = false;
  bool is_closing_ = false;
  bool is_closed_ = false;
};

}  // namespace frit::detail
