#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <frit/graphs.h>
#include <frit/tensor.h>

#include "tests/trials/random_program.h"

// What the threads of one round share.

namespace frit::bench::stress {

struct Expectation {
  std::string origin;
  HostData value;
};

/// A program, and what the reference interpreter gave for each of its results.
struct Case {
  trials::RandomProgram program;
  std::vector<Expectation> expected;
};

/// A tensor that nothing overwrites with another value. It may still be queued.
struct Result {
  Tensor tensor;
  const Expectation* expected = nullptr;
  std::optional<CapturedGraph> graph;  ///< Computes it again.
};

/// A tensor that any thread adds 1 to, in place. A read must find all cells equal, between the two counts.
struct Counter {
  Tensor cells;
  std::atomic<int> begun = 0;
  std::atomic<int> registered = 0;
};

/// A value that threads hand to each other. The old one is dropped outside the lock.
template <class T>
class Slot {
 public:
  T copy() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }

  T exchange(T value) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(value_, std::move(value));
  }

 private:
  mutable std::mutex mutex_;
  T value_;
};

/// Where a program's inputs come from: a tensor that all threads read, or uploads of the same values.
class Inputs {
 public:
  explicit Inputs(Device device);

  Device device() const { return shared_.device(); }
  trials::RandomProgram::Input shared() const;
  trials::RandomProgram::Input uploaded() const;

 private:
  Tensor shared_;
};

struct Round {
  /// Runs the cases on the reference interpreter.
  Round(std::uint64_t seed, const std::vector<Device>& devices);

  std::uint64_t seed;
  std::vector<Inputs> inputs;          ///< One for each device.
  std::vector<GraphPoolHandle> pools;  ///< Likewise.
  std::vector<Case> cases;
  std::array<Slot<Result>, 32> results;
  std::array<Slot<std::shared_ptr<Counter>>, 3> counters;
};

}  // namespace frit::bench::stress
