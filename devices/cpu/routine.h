#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>

#include "devices/cpu/hardware.h"
#include "devices/launch.h"
#include "ir/kernel.h"

namespace frit::devices::cpu {

using Arguments = std::span<const ir::Word>;

inline std::int64_t extent_of(Arguments arguments, int axis) {
  return static_cast<std::int64_t>(arguments[ir::Kernel::extent_argument(axis)]);
}

/// A kernel that is ready to run on the host's threads.
class Routine : public Executable {
 public:
  /// `points_per_task` is the least work that repays handing it to another thread.
  Routine(const ir::Kernel& kernel, std::int64_t points_per_task)
      : kernel_(kernel), tasks_per_point_(1.0 / static_cast<double>(points_per_task)) {}

  const ir::Kernel& kernel() const { return kernel_; }

  /// The size of one part of a launch, as the number of tasks that it would repay.
  virtual double weight(Arguments arguments) const {
    double tasks = tasks_per_point_;
    for (int axis = 0; axis < kernel_.rank(); ++axis)
      tasks *= static_cast<double>(extent_of(arguments, axis));
    // Segments share the inner axis out among them.
    return kernel_.loop.has_segments() ? tasks / static_cast<double>(extent_of(arguments, 0)) : tasks;
  }

  /// With one thread, it stays on the caller's.
  virtual void run(Arguments arguments, int threads) const = 0;

 protected:
  /// How many tasks to cut a launch into. There are more than threads, so that one that is held up leaves
  /// little to wait for.
  std::int64_t task_count(Arguments arguments, int threads, int tasks_per_thread) const {
    const double most = threads == 1 ? 1 : threads * tasks_per_thread;
    return static_cast<std::int64_t>(std::clamp(weight(arguments), 1.0, most));
  }

 private:
  ir::Kernel kernel_;
  double tasks_per_point_;
};

/// An object file, from the schedule that suits the kernel.
std::string compile_routine(const ir::Kernel& kernel, const Hardware& hardware);
std::unique_ptr<Routine> load_routine(const ir::Kernel& kernel, const std::string& code,
                                      const Hardware& hardware);

}  // namespace frit::devices::cpu
