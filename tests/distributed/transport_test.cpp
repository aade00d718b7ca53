// Groups over a transport of the host's, with a thread for each rank.

#include <condition_variable>
#include <map>

#include "tests/distributed/ranks.h"

namespace frit::test {
namespace {

using Catch::Contains;

/// The strictest transport that is allowed: a send waits for its receive.
class Rendezvous final : public Transport {
 public:
  struct Table {
    std::mutex mutex;
    std::condition_variable changed;
    std::map<std::array<int, 3>, std::span<const std::byte>> offers;
    bool is_closed = false;
  };

  Rendezvous(std::shared_ptr<Table> table, int rank, int size)
      : table_(std::move(table)), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(int to, int tag, std::span<const std::byte> bytes) override {
    std::unique_lock lock(table_->mutex);
    if (bytes.empty() || !table_->offers.try_emplace({rank_, to, tag}, bytes).second)
      throw Error("a bad send");
    wait(lock, [&] { return !table_->offers.contains({rank_, to, tag}); });
  }

  void receive(int from, int tag, std::span<std::byte> bytes) override {
    std::unique_lock lock(table_->mutex);
    wait(lock, [&] { return table_->offers.contains({from, rank_, tag}); });
    const std::span<const std::byte> offer = table_->offers.extract({from, rank_, tag}).mapped();
    if (offer.size() != bytes.size()) throw Error("a bad receive");
    std::ranges::copy(offer, bytes.begin());
    table_->changed.notify_all();
  }

  void abandon() noexcept override {
    const std::scoped_lock lock(table_->mutex);
    table_->is_closed = true;
    table_->changed.notify_all();
  }

 private:
  void wait(std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_done) {
    table_->changed.notify_all();
    table_->changed.wait(lock, [&] { return table_->is_closed || is_done(); });
    if (table_->is_closed) throw Error("the link is down");
  }

  std::shared_ptr<Table> table_;
  int rank_;
  int size_;
};

struct Ranks {
  Ranks() {
    const std::vector<Device> devices = local_devices();
    const int size = std::min<int>(std::ssize(devices), 3);
    std::vector<std::future<CollectiveGroup>> joining;
    for (int rank = 0; rank < size; ++rank) {
      joining.push_back(std::async(std::launch::async, [&, rank] {
        return CollectiveGroup::over_transport(devices[rank],
                                               std::make_shared<Rendezvous>(table, rank, size));
      }));
    }
    for (auto& each : joining) groups.push_back(each.get());
  }

  /// What each rank makes of its `[size]` tensor of 10 times its rank, plus 0, 1, 2...
  std::vector<Values> run(const std::function<Tensor(const CollectiveGroup&, const Tensor&)>& part) const {
    std::vector<std::future<Values>> running;
    for (const CollectiveGroup& group : groups) {
      running.push_back(std::async(std::launch::async, [&] {
        const Device device = group.devices()[0];
        return values(part(group, arange(group.size(), DType::i32, device) + (10 * group.rank_of(device))));
      }));
    }
    std::vector<Values> results;
    for (auto& each : running) results.push_back(each.get());
    return results;
  }

  std::shared_ptr<Rendezvous::Table> table = std::make_shared<Rendezvous::Table>();
  std::vector<CollectiveGroup> groups;
};

TEST_CASE("a transport that only sends and receives carries every collective", "[.one-process]") {
  const Ranks ranks;
  const bool has_three = ranks.groups.size() == 3;
  const auto last = [&](const auto& part) { return ranks.run(part).back(); };
  CHECK(last([](auto& group, auto& x) { return all_reduce(group, x); }) ==
        (has_three ? Values{30, 33, 36} : Values{10, 12}));
  CHECK(ranks.run([](auto& group, auto& x) { return all_reduce(group, max(x), Reduction::max); })[0] ==
        Values{has_three ? 22. : 11});
  CHECK(last([](auto& group, auto& x) { return broadcast(group, x, 0); }) ==
        (has_three ? Values{0, 1, 2} : Values{0, 1}));
  CHECK(last([](auto& group, auto& x) { return all_gather(group, min(x)); }) ==
        (has_three ? Values{0, 10, 20} : Values{0, 10}));
  CHECK(last([](auto& group, auto& x) { return reduce_scatter(group, x); }) == Values{has_three ? 36. : 12});
  CHECK(last([](auto& group, auto& x) { return all_to_all(group, x); }) ==
        (has_three ? Values{2, 12, 22} : Values{1, 11}));

  const auto ring = [](const CollectiveGroup& group, const Tensor& x) {
    const int rank = group.rank_of(x.device());
    send(group, min(x), (rank + 1) % group.size());
    barrier(group, x.device());
    return receive(group, (rank + group.size() - 1) % group.size(), {}, DType::i32, x.device());
  };
  CHECK(ranks.run(ring)[0] == Values{has_three ? 20. : 10});
  for (const CollectiveGroup& group : ranks.groups) GlobalFusionClient(group.devices()[0]).sync_collective();
}

TEST_CASE("a transport that hangs or fails gives an error", "[.one-process]") {
  const Ranks ranks;
  const auto reduce_on = [&](int rank) {
    all_reduce(ranks.groups[rank], ones({2}, DType::f32, ranks.groups[rank].devices()[0])).read();
  };
  ranks.groups[0].set_timeout(Timeout(0.05));
  CHECK_THROWS_WITH(receive(ranks.groups[0], 1, {2}, DType::f32, ranks.groups[0].devices()[0]).read(),
                    Contains("receive from rank 1") && Contains("timed out after 0.05 s"));
  CHECK_THROWS_WITH(reduce_on(0), Contains("timed out after 0.05 s waiting for the transport"));
  CHECK_THROWS_WITH(reduce_on(1), Contains("the transport failed: the link is down"));

  const auto alone = std::make_shared<Rendezvous>(std::make_shared<Rendezvous::Table>(), 0, 2);
  CHECK_THROWS_WITH(CollectiveGroup::over_transport(device(), alone, Timeout(0.05)),
                    Contains("cannot set up the group"));
  CHECK_REJECTS(CollectiveGroup::over_transport(device(), nullptr), "over_transport: the transport is null");
}

}  // namespace
}  // namespace frit::test
