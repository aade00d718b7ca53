#include "devices/cpu/launcher.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <vector>

#include "devices/cpu/box.h"
#include "support/arithmetic.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

using Launches = std::span<const Launch>;

/// With this many slices for each thread, it matters little that they do not come out even.
constexpr std::int64_t ample_slices_per_thread = 4;

const Routine& routine_of(const Launch& launch) { return *static_cast<const Routine*>(launch.executable); }

/// The memory that a launch passes over along its first axis.
std::int64_t sliced_bytes(const Launch& launch) {
  const ir::Kernel& kernel = routine_of(launch).kernel();
  std::int64_t total = 0;
  for (const ir::Instruction& access : kernel.code) {
    if (access.step != ir::Step::load && access.step != ir::Step::store) continue;
    const auto& strides = kernel.accesses[access.slot].strides;
    std::int64_t bytes = strides[0] == ir::Stride::zero ? 0 : size_of(access.dtype);
    for (int axis = 0; axis < kernel.rank(); ++axis) {
      if (strides[axis] != ir::Stride::zero) bytes *= extent_of(launch.arguments, axis);
    }
    total += bytes;
  }
  return total;
}

class BandRun {
 public:
  explicit BandRun(Launches launches) : launches_(launches) {
    for (const Launch& launch : launches) {
      const double weight = routine_of(launch).weight(launch.arguments);
      total_weight_ += weight;
      greatest_weight_ = std::max(greatest_weight_, weight);
      slices_ = std::min(slices_, extent_of(launch.arguments, 0));
    }
  }

  /// Not if it is work for one thread, or if threads would stand idle that its launches alone keep busy.
  bool pays() const {
    return total_weight_ >= 2 && slices_ > 1 &&
           (slices_ >= ample_slices_per_thread * thread_count() || slices_ % thread_count() == 0 ||
            greatest_weight_ <= static_cast<double>(slices_));
  }

  void run(std::int64_t cache_bytes) const {
    std::int64_t bytes = 0;
    for (const Launch& launch : launches_) bytes = std::max(bytes, sliced_bytes(launch));
    const std::int64_t threads = std::min<std::int64_t>(thread_count(), std::llround(total_weight_));
    const std::int64_t step =
        ceil_divide(slices_, round_up(std::max<std::int64_t>(ceil_divide(bytes, cache_bytes), 1), threads));
    std::atomic<std::int64_t> next = 0;
    parallel_for(threads, [&](std::int64_t) {
      std::vector<ir::Word> arguments;
      // No later step is longer than a thread's first, so all fit in its transient memory.
      const std::int64_t home = next.fetch_add(step);
      for (std::int64_t first = home; first < slices_; first = next.fetch_add(step)) {
        for (const Launch& launch : launches_) {
          narrow(launch, first, std::min(step, slices_ - first), home, arguments);
          routine_of(launch).run(arguments, 1);
        }
      }
    });
  }

 private:
  /// The arguments for `count` slices from `first`, with the transient memory of those from `home`.
  void narrow(const Launch& launch, std::int64_t first, std::int64_t count, std::int64_t home,
              std::vector<ir::Word>& arguments) const {
    const ir::Kernel& kernel = routine_of(launch).kernel();
    const std::int64_t indices_per_slice = extent_of(launch.arguments, 0) / slices_;
    arguments.assign(launch.arguments.begin(), launch.arguments.end());
    arguments[ir::Kernel::extent_argument(0)] = count * indices_per_slice;
    Box box;
    for (const ir::Instruction& access : kernel.code) {
      if (!access.has_access()) continue;
      const bool is_transient = ((launch.band.transient_accesses >> access.slot) & 1) != 0;
      box.start[0] = (is_transient ? home : first) * indices_per_slice;
      arguments[kernel.base_argument(access.slot)] = base_at(kernel, launch.arguments, access, box);
    }
  }

  Launches launches_;
  std::int64_t slices_ = std::numeric_limits<std::int64_t>::max();
  double total_weight_ = 0;
  double greatest_weight_ = 0;
};

}  // namespace

void run_launches(Launches launches, std::int64_t cache_bytes) {
  while (!launches.empty()) {
    const Launch& first = launches.front();
    // A graph's edge, or a profiler, may have cut the band short.
    if (first.band.length > 0 && first.band.length <= std::ssize(launches)) {
      if (const BandRun band(launches.first(first.band.length)); band.pays()) {
        band.run(cache_bytes);
        launches = launches.subspan(first.band.length);
        continue;
      }
    }
    routine_of(first).run(first.arguments, thread_count());
    launches = launches.subspan(1);
  }
}

}  // namespace frit::devices::cpu
