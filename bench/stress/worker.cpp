#include "bench/stress/worker.h"

#include <algorithm>
#include <random>

#include <fmt/core.h>
#include <frit/frit.h>

#include "bench/stress/faults.h"

namespace frit::bench::stress {
namespace {

constexpr int steps_in_a_round = 150;
/// Enough for a CPU to divide a kernel among its threads.
constexpr std::int64_t large_counter_cells = 1 << 18;

class Worker {
 public:
  Worker(Round& round, int thread, bool expects_faults, Ledger& ledger)
      : round_(round),
        ledger_(ledger),
        expects_faults_(expects_faults),
        random_((round.seed << 16) + thread),
        streams_{Stream::current(), Stream::named(fmt::format("stress {}", thread))} {}

  void work() {
    struct Activity {
      void (Worker::*act)();
      int weight;
    };
    constexpr std::array<Activity, 8> activities = {{{&Worker::run_program, 20},
                                                     {&Worker::capture_program, 3},
                                                     {&Worker::check_result, 25},
                                                     {&Worker::move_result, 15},
                                                     {&Worker::drop_result, 5},
                                                     {&Worker::increment_counter, 20},
                                                     {&Worker::check_counter, 7},
                                                     {&Worker::disturb_device, 5}}};
    std::array<int, activities.size()> weights{};
    std::ranges::transform(activities, weights.begin(), &Activity::weight);
    std::discrete_distribution<std::size_t> choose(weights.begin(), weights.end());
    for (int step = 0; step < steps_in_a_round; ++step) {
      attempt([&] { (this->*activities[choose(random_)].act)(); });
    }
  }

  void clear_up() {
    for (Slot<Result>& slot : round_.results) attempt([&] { check(slot.exchange({})); });
    for (const Inputs& inputs : round_.inputs) {
      attempt([&] { GlobalFusionClient(inputs.device()).sync_all(); });
    }
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool chance(std::size_t percent) { return below(100) < percent; }

  template <class Range>
  auto& one_of(Range& range) {
    return range[below(range.size())];
  }

  Device any_device() { return one_of(round_.inputs).device(); }

  /// A failure loses the step, but must be one that was injected.
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const std::exception& error) {
      if (!expects_faults_ || !is_injected(error)) ledger_.add_wrong(error.what());
    }
    Ledger::count(ledger_.steps);
  }

  /// The value that the tensor has now, in a storage of its own on any device.
  Tensor snapshot(const Tensor& x) {
    const Device device = any_device();
    return device == x.device() ? clone(x) : to_device(x, device);
  }

  HostData read(const Tensor& x) {
    const auto client = GlobalFusionClient::of(x);
    if (chance(60)) return x.read();
    if (chance(30)) return snapshot(x).read();
    if (is_float(x.dtype())) return client.read_tensor_float(x).get();
    return (is_integer(x.dtype()) ? client.read_tensor_int(x) : client.read_tensor_bool(x)).get();
  }

  void check(const Result& result) {
    if (!result.tensor.defined()) return;
    if (result.graph && chance(70)) result.graph->replay(one_of(streams_));
    if (!trials::are_same(read(result.tensor), result.expected->value)) {
      ledger_.add_wrong(fmt::format("{} is wrong on {}{}", result.expected->origin,
                                    to_string(result.tensor.device()), result.graph ? ", in a replay" : ""));
    }
    Ledger::count(ledger_.reads_checked);
  }

  void share(Result result) { one_of(round_.results).exchange(std::move(result)); }

  void run_program() {
    const Case& chosen = one_of(round_.cases);
    const Inputs& inputs = one_of(round_.inputs);
    const bool shares = chance(50);
    auto expected = chosen.expected.begin();
    const auto output = [&](const Tensor& x) {
      const Expectation* next = &*expected++;
      attempt([&] { shares ? share({snapshot(x), next}) : check({x, next}); });
    };
    chosen.program.queue(chance(50) ? inputs.shared() : inputs.uploaded(), output,
                         chance(30) ? streams_ : std::vector{Stream::current()});
  }

  void capture_program() {
    const Case& chosen = one_of(round_.cases);
    const std::size_t place = below(round_.inputs.size());
    const auto backend = get_accelerator_graph_backend(round_.inputs[place].device());
    const CapturedGraph graph = backend->create_graph();
    std::vector<Result> results;
    {
      const auto capture =
          backend->capture(graph, chance(50) ? std::optional(round_.pools[place]) : std::nullopt);
      chosen.program.queue(round_.inputs[place].shared(), [&](const Tensor& x) {
        results.push_back({clone(x), &chosen.expected.at(results.size()), graph});
      });
    }
    graph.replay();
    for (Result& result : results) share(std::move(result));
  }

  void check_result() { check(one_of(round_.results).copy()); }

  void move_result() {
    const Result result = one_of(round_.results).copy();
    if (result.tensor.defined()) share({snapshot(result.tensor), result.expected});
  }

  void drop_result() { share({}); }

  void increment_counter() {
    const std::size_t place = below(round_.counters.size());
    const std::shared_ptr<Counter> counter = round_.counters[place].copy();
    if (!counter) {
      const auto fresh = std::make_shared<Counter>();
      fresh->cells =
          place == 0 ? zeros({large_counter_cells}, DType::i32) : zeros({40}, DType::i32, any_device());
      round_.counters[place].exchange(fresh);
      return;
    }
    const StreamGuard guard(chance(50) ? Stream::named("stress for all") : Stream::current());
    ++counter->begun;
    counter->cells += 1;
    ++counter->registered;
  }

  void check_counter() {
    Slot<std::shared_ptr<Counter>>& slot = one_of(round_.counters);
    const std::shared_ptr<Counter> counter = slot.copy();
    if (!counter) return;
    const int least = counter->registered;
    HostData data;
    try {
      data = read(counter->cells);
    } catch (const ExecutionError&) {
      slot.exchange(nullptr);  // It would keep its error.
      throw;
    }
    const int most = counter->begun;
    const auto [low, high] = std::ranges::minmax(data.values<std::int32_t>());
    if (low != high || low < least || high > most) {
      ledger_.add_wrong(fmt::format("a counter on {} holds {} to {}, after {} to {} increments",
                                    to_string(counter->cells.device()), low, high, least, most));
    }
    Ledger::count(ledger_.reads_checked);
  }

  void disturb_device() {
    const GlobalFusionClient client(any_device());
    switch (below(8)) {
      case 0: trim_memory(client.device()); break;
      case 1: client.sync_all(); break;
      case 2:
      case 3: client.flush_queue(one_of(streams_)); break;
      default: client.sync(one_of(streams_));
    }
  }

  Round& round_;
  Ledger& ledger_;
  bool expects_faults_;
  std::mt19937_64 random_;
  std::vector<Stream> streams_;
};

}  // namespace

void work(Round& round, int thread, bool expects_faults, Ledger& ledger) {
  Worker(round, thread, expects_faults, ledger).work();
}

void clear_up(Round& round, bool expects_faults, Ledger& ledger) {
  Worker(round, 0, expects_faults, ledger).clear_up();
}

}  // namespace frit::bench::stress
