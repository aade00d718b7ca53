#include "runtime/distributed/agreement.h"

#include <cstring>

#include "runtime/distributed/rank_queue.h"
#include "support/error.h"
#include "support/hash.h"

namespace frit::distributed {
namespace {

struct Summary {
  std::uint64_t length = 0;
  std::uint64_t failed = 0;  ///< A bit for each request.
  std::array<std::uint64_t, max_call_length> digests{};
};

using Text = std::array<char, 256>;

std::uint64_t digest_of(const Description& description) {
  std::uint64_t digest = description.shape.size();
  const auto add = [&](auto field) { digest = mix(digest + 1, static_cast<std::uint64_t>(field)); };
  add(description.collective);
  add(description.dtype);
  add(description.reduction);
  add(description.root);
  for (const std::int64_t size : description.shape) add(size);
  return digest;
}

/// A record from every rank of the group, in order.
template <class Record, class Make>
std::vector<Record> collect(const Offers& offers, devices::Communicator& communicator, Deadline deadline,
                            const Make& make) {
  std::vector<Record> records;
  for (const auto& requests : offers) records.push_back(make(requests));
  const std::vector<std::byte> all = communicator.exchange(std::as_bytes(std::span(records)), deadline);
  records.resize(all.size() / sizeof(Record));
  std::ranges::copy(all, std::as_writable_bytes(std::span(records)).begin());
  return records;
}

Summary summarise(const std::vector<std::shared_ptr<Request>>& requests) {
  Summary summary = {.length = requests.size()};
  for (std::size_t i = 0; i < requests.size(); ++i) {
    summary.digests[i] = digest_of(requests[i]->description);
    if (requests[i]->handover->wait()) summary.failed |= std::uint64_t{1} << i;
  }
  return summary;
}

}  // namespace

std::vector<std::optional<std::string>> agree(const Offers& offers, devices::Communicator& communicator,
                                              Deadline deadline) {
  const std::vector<Summary> summaries = collect<Summary>(offers, communicator, deadline, summarise);
  std::vector<std::optional<std::string>> obstacles(std::ranges::min(summaries, {}, &Summary::length).length);

  // Every rank has the same summaries, so all of them ask for the same texts.
  const auto collect_texts = [&](const auto& text_of) {
    return collect<Text>(offers, communicator, deadline, [&](const auto& requests) {
      Text text{};
      text_of(requests).copy(text.data(), text.size() - 1);
      return text;
    });
  };
  for (std::size_t i = 0; i < obstacles.size(); ++i) {
    for (std::size_t rank = 0; rank < summaries.size(); ++rank) {
      if (summaries[rank].digests[i] != summaries[0].digests[i]) {
        const auto calls =
            collect_texts([&](const auto& requests) { return requests[i]->description.text(); });
        fail<DeviceError>("the ranks disagree: rank 0 called {}, and rank {} called {}", calls[0].data(),
                          rank, calls[rank].data());
      }
      if (obstacles[i] || ((summaries[rank].failed >> i) & 1U) == 0) continue;
      const auto causes =
          collect_texts([&](const auto& requests) { return requests[i]->handover->wait().value_or(""); });
      obstacles[i] = fmt::format("the input of rank {} failed: {}", rank, causes[rank].data());
    }
  }
  return obstacles;
}

}  // namespace frit::distributed
