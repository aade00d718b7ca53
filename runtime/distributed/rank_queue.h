#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>

#include "runtime/distributed/request.h"

namespace frit::distributed {

inline constexpr int max_call_length = 64;

/// One rank's requests that have not run, and where it wants calls to end. Small all-reduces of one dtype and
/// reduction gather until something else comes, the call is full, or `end_call` says that a result is needed.
class RankQueue {
 public:
  /// Returns whether that has ended a call.
  bool add(std::shared_ptr<Request> request) {
    constexpr std::int64_t small_bytes = 256 << 10;
    constexpr std::int64_t full_bytes = 4 << 20;
    const Description& next = request->description;
    const bool is_small = next.collective == devices::Collective::all_reduce && next.bytes() <= small_bytes;
    const bool differs =
        open_.length > 0 && (!is_small || next.dtype != open_.dtype || next.reduction != open_.reduction);
    if (differs) end_call();
    request->number = ++added_;
    open_ = {next.dtype, next.reduction, open_.length + 1, open_.bytes + next.bytes()};
    requests.push_back(std::move(request));
    if (!is_small || open_.length == max_call_length || open_.bytes >= full_bytes) end_call();
    return differs || open_.length == 0;
  }

  /// Returns whether no later request has arrived before it.
  bool note_arrival(const Request& request) {
    newest_arrival_ = std::max(newest_arrival_, request.number);
    return newest_arrival_ == request.number;
  }

  void end_call() {
    if (!requests.empty()) requests.back()->ends_call = true;
    open_ = {};
  }

  /// Whether the request is the last, and its call has not ended.
  bool is_gathering(const std::shared_ptr<Request>& request) const {
    return !requests.empty() && requests.back() == request && !request->ends_call;
  }

  /// How many requests there are up to the first end of a call.
  std::optional<int> call_length() const {
    const auto last = std::ranges::find_if(requests, &Request::ends_call);
    return last == requests.end() ? std::nullopt : std::optional<int>(last - requests.begin() + 1);
  }

  bool has_ready(int count) const {
    return std::ssize(requests) >= count &&
           std::all_of(requests.begin(), requests.begin() + count,
                       [](const auto& each) { return each->handover != nullptr; });
  }

  std::deque<std::shared_ptr<Request>> requests;

 private:
  /// Counted apart from `requests`, of which another rank's call may have taken some.
  struct OpenCall {
    DType dtype = DType::f32;
    Reduction reduction = Reduction::sum;
    int length = 0;
    std::int64_t bytes = 0;
  };

  OpenCall open_;
  std::int64_t added_ = 0;
  std::int64_t newest_arrival_ = 0;
};

}  // namespace frit::distributed
