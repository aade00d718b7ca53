#include "runtime/distributed/group.h"

#include <cstdlib>

#include <fmt/ranges.h>

#include "support/error.h"
#include "support/exit.h"
#include "support/process.h"

namespace frit::detail {
namespace {

using distributed::Handover;
using distributed::Offers;
using distributed::RankQueue;
using distributed::Request;

/// A copy, or a conversion and a division.
constexpr int max_ops_of_a_term = 2;

struct Groups {
  std::mutex mutex;
  std::vector<Group*> all;
};

Groups& groups() {
  static auto* const instance = new Groups;
  return *instance;
}

}  // namespace

Group::Group(Members members, std::unique_ptr<devices::Communicator> communicator, Timeout timeout)
    : members_(std::move(members)),
      communicator_(std::move(communicator)),
      timeout_(timeout),
      queues_(members_.devices.size()) {}

Group& Group::start(Members members, std::unique_ptr<devices::Communicator> communicator,
                    distributed::Worker& worker, Timeout timeout) {
  for (const Device device : members.devices) {
    FusionServer::of(device).storages().promises().expect();
  }
  const std::scoped_lock lock(groups().mutex);
  Group& group = *groups().all.emplace_back(new Group(std::move(members), std::move(communicator), timeout));
  worker.post([&group] { group.serve(); });
  worker.retire();
  at_exit(ExitStage::handler, [&group](int status) { group.close_at_exit(status); });
  return group;
}

void Group::close_at_exit(int status) {
  if (streams::Dispatcher::is_serving()) return;
  for (FusionServer* server : FusionServer::started()) server->dispatcher().drain_what_is_visible();
  if (status != 0) return;  // The other ranks may not be on their way out.
  Lock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return is_closed_; });
}

void Group::keep_promises(Device device, bool is_last) {
  const std::scoped_lock all(groups().mutex);
  for (Group* group : groups().all) {
    const std::scoped_lock lock(group->mutex_);
    for (std::size_t i = 0; i < group->queues_.size(); ++i) {
      RankQueue& queue = group->queues_[i];
      if (is_last || group->members_.devices[i] == device) queue.end_call();
      if (queue.requests.empty()) continue;
      group->has_last_request_ |= is_last;
      group->changed_.notify_all();
    }
  }
}

bool Group::has_failed() const {
  const std::scoped_lock lock(mutex_);
  return failure_.has_value();
}

void Group::queue(Device device, const distributed::Description& description, DType carried_as,
                  std::span<const streams::Use> uses) {
  FusionServer& server = FusionServer::of(device);
  streams::Queue& stream = server.queues().queue_of(Stream::current());
  RankQueue& queue = queues_[handle().rank_of(device) - members_.first_rank];
  const auto request = std::make_shared<Request>(Request{description, carried_as});
  const auto hand_over = [this, &server, &queue, request](const streams::Batch& batch) {
    arrive(queue, *request, std::make_unique<Handover>(server, batch));
  };

  // The order of the calls is fixed here, since the server may get to them in another.
  Lock lock(mutex_);
  const bool has_ended_a_call = !failure_ && queue.add(request);
  if (has_ended_a_call) changed_.notify_all();
  lock.unlock();
  streams::Ticket ticket = 0;
  const bool is_alone = streams::DeviceQueues::op_count(stream) <= max_ops_of_a_term;
  try {
    ticket = server.queues().submit(stream, uses, hand_over);
  } catch (...) {
    lock.lock();
    std::erase(queue.requests, request);
    queue.end_call();
    changed_.notify_all();
    throw;
  }
  // To wake the server costs more than a small collective. One that waits for company can wait for the end of
  // its call, unless other ops would wait with it, or another local rank could end that call.
  lock.lock();
  const bool can_wait = is_alone && queues_.size() == 1 && !has_ended_a_call && queue.is_gathering(request);
  lock.unlock();
  if (!can_wait) server.dispatcher().start(ticket);
}

void Group::queue_message(const Tensor& tensor, int peer, bool sends) {
  const std::string_view call = sends ? "send" : "receive";
  const int own = handle().rank_of(tensor.device());
  if (peer < 0 || peer >= members_.size) fail("{}: the group {} has no rank {}", call, members_.name, peer);
  if (peer == own) fail("{}: rank {} cannot be its own peer", call, own);
  if (!communicator_->can_send()) {
    fail("{}: the group {} has only NCCL, and messages need over_mpi or over_transport", call, members_.name);
  }
  const devices::Route route = {sends ? own : peer, sends ? peer : own};
  const std::string name =
      fmt::format("{} rank {} in the group {}", sends ? "send to" : "receive from", peer, members_.name);
  Lock lock(mutex_);
  distributed::Channel& channel =
      channels_.try_emplace({route, sends}, *communicator_, route, sends, name).first->second;
  lock.unlock();
  channel.queue(tensor, timeout_);
}

void Group::arrive(RankQueue& queue, Request& request, std::unique_ptr<Handover> handover) {
  handover->report_as_collective();
  const std::scoped_lock lock(mutex_);
  if (failure_) {
    handover->fail(message_for(request, *failure_));
  } else {
    request.handover = std::move(handover);
    // In a process with one rank, a request that comes before the rest of its call completes nothing.
    const bool is_newest = queue.note_arrival(request);
    if (queues_.size() > 1 || request.ends_call || !is_newest) changed_.notify_all();
  }
}

void Group::serve() {
  Lock lock(mutex_);
  std::optional<std::string> error;
  Timeout timeout = timeout_;
  try {
    while (wait_for_request(lock)) {
      timeout = timeout_;
      const Deadline deadline = deadline_in(timeout);
      const Offers offers = wait_for_ranks(lock, deadline);
      lock.unlock();
      const std::size_t length = make_call(offers, deadline);
      std::vector<std::unique_ptr<Handover>> finished;
      lock.lock();
      for (RankQueue& queue : queues_) {
        for (std::size_t i = 0; i < length; ++i) {
          finished.push_back(std::move(queue.requests.front()->handover));
          if (i + 1 < length) finished.back()->leave_waking_to_the_next();
          queue.requests.pop_front();
        }
      }
      lock.unlock();
      finished.clear();
      lock.lock();
    }
  } catch (const devices::TimedOut& late) {
    error = fmt::format("timed out after {:g} s {}", timeout.count(), late.what());
  } catch (...) {
    error = message_of(std::current_exception());
  }
  if (lock.owns_lock()) lock.unlock();
  fail_all(error.value_or("the process is ending"));
  communicator_->close(!error);
  lock.lock();
  is_closed_ = true;
  changed_.notify_all();
}

/// As far as the first end that a local rank has set.
std::optional<int> Group::call_length() const {
  std::optional<int> shortest;
  for (const RankQueue& queue : queues_) {
    const std::optional<int> length = queue.call_length();
    if (length && (!shortest || length < shortest)) shortest = length;
  }
  return shortest;
}

/// Until a call is due and some rank is ready for it. Returns false when the group is to close.
bool Group::wait_for_request(Lock& lock) {
  changed_.wait(lock, [&] {
    return is_closing_ ||
           (std::ranges::any_of(queues_, [](const RankQueue& queue) { return queue.has_ready(1); }) &&
            call_length());
  });
  return !is_closing_;
}

Offers Group::wait_for_ranks(Lock& lock, Deadline deadline) {
  int length = 0;
  std::vector<int> late;
  bool is_deserted = false;
  changed_.wait_until(lock, deadline, [&] {
    length = call_length().value_or(1);
    late.clear();
    for (int i = 0; i < std::ssize(queues_); ++i) {
      if (!queues_[i].has_ready(length)) late.push_back(members_.first_rank + i);
      // Nobody is left to drive that rank, so an exit does not wait out the deadline.
      is_deserted |= has_last_request_ && queues_[i].requests.empty();
    }
    return late.empty() || is_deserted;
  });
  if (!late.empty()) {
    const std::string ranks = fmt::format("rank{} {}", late.size() > 1 ? "s" : "", fmt::join(late, ", "));
    if (is_deserted) fail<DeviceError>("the program ended without {}", ranks);
    fail<devices::TimedOut>("waiting for {}", ranks);
  }
  Offers offers;
  for (const RankQueue& queue : queues_) {
    offers.emplace_back(queue.requests.begin(), queue.requests.begin() + length);
  }
  return offers;
}

/// Returns how many of the offered collectives it has dealt with.
std::size_t Group::make_call(const Offers& offers, Deadline deadline) {
  const std::vector<std::optional<std::string>> obstacles = agree(offers, *communicator_, deadline);
  const Request& first = *offers[0][0];
  const Reduction reduction = first.description.reduction;
  devices::Call call = {first.description.collective, first.carried_as,
                        reduction == Reduction::mean ? Reduction::sum : reduction, first.description.root};
  std::vector<Handover*> in_call;
  for (const auto& requests : offers) {
    devices::Call::Rank& rank =
        call.local_ranks.emplace_back(devices::Call::Rank{&requests[0]->handover->backend()});
    for (std::size_t i = 0; i < obstacles.size(); ++i) {
      Handover& handover = *requests[i]->handover;
      if (obstacles[i]) {
        handover.fail(message_for(*requests[i], *obstacles[i]));
      } else if (!handover.memory().empty() && !handover.memory().front().empty()) {
        rank.buffers.push_back({handover.memory().front(), handover.memory().back()});
        in_call.push_back(&handover);
      }
    }
  }
  try {
    if (!in_call.empty()) communicator_->run(call, deadline);
  } catch (...) {
    for (Handover* handover : in_call) handover->never_free();
    throw;
  }
  ++call_count_;
  return obstacles.size();
}

void Group::fail_all(const std::string& cause) {
  std::vector<std::unique_ptr<Handover>> failed;
  const std::scoped_lock lock(mutex_);
  failure_ = cause;
  for (RankQueue& queue : queues_) {
    for (const std::shared_ptr<Request>& request : std::exchange(queue.requests, {})) {
      if (!request->handover) continue;
      request->handover->fail(message_for(*request, cause));
      failed.push_back(std::move(request->handover));
    }
  }
}

std::string Group::message_for(const Request& request, std::string_view cause) const {
  return fmt::format("{} in the group {}: {}", request.description.name(), members_.name, cause);
}

}  // namespace frit::detail
