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

/// A narrower piece of a line would leave lanes empty, and share its cache lines with another thread.
constexpr std::int64_t min_piece = 64;

constexpr std::size_t min_stretch = 8;
constexpr double max_stretch_weight = 2048;  ///< Some tens of milliseconds.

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

/// Whether neighbours lie along its first axis, so that a slice takes a piece of each line.
bool is_sliced_across_lines(const Launch& launch) {
  const ir::Kernel& kernel = routine_of(launch).kernel();
  return std::ranges::any_of(kernel.accesses, [&](const ir::Access& access) {
    const auto others = std::span(access.strides).subspan(1, kernel.rank() - 1);
    return access.strides[0] == ir::Stride::unit && std::ranges::count(others, ir::Stride::any) > 0;
  });
}

double weight_of(const Launch& launch) { return routine_of(launch).weight(launch.arguments); }

/// Runs all its parts, and returns their weight.
double run_launch(const Launch& launch) {
  const Routine& routine = routine_of(launch);
  const int threads = cpu_thread_count();
  const std::int64_t length = routine.kernel().argument_count();
  if (std::ssize(launch.arguments) == length) {
    routine.run(launch.arguments, threads);
    return weight_of(launch);
  }
  const std::int64_t parts = std::ssize(launch.arguments) / length;
  const auto part = [&](std::int64_t number) { return launch.arguments.subspan(number * length, length); };
  double weight = 0;
  for (std::int64_t number = 0; number < parts; ++number) weight += routine.weight(part(number));
  // Threads take whole parts if there are enough to go round, and else share each.
  const bool takes_whole_parts =
      parts >= ample_slices_per_thread * threads || weight < 2.0 * static_cast<double>(parts);
  const std::int64_t tasks =
      takes_whole_parts ? std::clamp<std::int64_t>(static_cast<std::int64_t>(weight), 1, parts) : 1;
  parallel_for(tasks, [&](std::int64_t task) {
    for (std::int64_t number = task * parts / tasks; number < (task + 1) * parts / tasks; ++number) {
      routine.run(part(number), takes_whole_parts ? 1 : threads);
    }
  });
  return weight;
}

/// A band, or the next stretch of one. Nothing can pause inside it, so a band that is both long and heavy
/// takes several.
class BandRun {
 public:
  BandRun(Launches band, std::size_t first) {
    for (const Launch& launch : band) slices_ = std::min(slices_, extent_of(launch.arguments, 0));
    std::size_t end = first;
    for (; end < band.size() && (end - first < min_stretch || total_weight_ < max_stretch_weight); ++end) {
      const double weight = weight_of(band[end]);
      total_weight_ += weight;
      greatest_weight_ = std::max(greatest_weight_, weight);
    }
    launches_ = band.subspan(first, end - first);
    is_whole_ = launches_.size() == band.size();
    for (const Launch& launch : launches_) {
      if (!is_sliced_across_lines(launch)) continue;
      grain_ = std::max(grain_, ceil_divide(min_piece * slices_, extent_of(launch.arguments, 0)));
    }
  }

  std::size_t length() const { return launches_.size(); }

  /// Not if it is work for one thread, or if threads would stand idle that its launches alone keep busy.
  bool pays() const {
    const int threads = cpu_thread_count();
    const std::int64_t grains = slices_ / grain_;
    return total_weight_ >= 2 && grains > 1 && length() > 1 &&
           (grains >= ample_slices_per_thread * threads || grains % threads == 0 ||
            greatest_weight_ <= static_cast<double>(grains));
  }

  void run(std::int64_t cache_bytes) const {
    std::int64_t bytes = 0;
    for (const Launch& launch : launches_) bytes = std::max(bytes, sliced_bytes(launch));
    const std::int64_t threads = std::min<std::int64_t>(cpu_thread_count(), std::llround(total_weight_));
    const std::int64_t steps = round_up(std::max<std::int64_t>(ceil_divide(bytes, cache_bytes), 1), threads);
    const std::int64_t step = round_up(ceil_divide(slices_, steps), grain_);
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
      const bool is_transient = is_whole_ && ((launch.band.transient_accesses >> access.slot) & 1) != 0;
      box.start[0] = (is_transient ? home : first) * indices_per_slice;
      arguments[kernel.base_argument(access.slot)] = base_at(kernel, launch.arguments, access, box);
    }
  }

  Launches launches_;
  bool is_whole_;
  std::int64_t slices_ = std::numeric_limits<std::int64_t>::max();
  std::int64_t grain_ = 1;  ///< A thread takes a multiple of this many slices.
  double total_weight_ = 0;
  double greatest_weight_ = 0;
};

}  // namespace

std::size_t run_launches(Launches launches, std::size_t first, std::int64_t cache_bytes, Deadline pause) {
  std::size_t band_start = 0;
  std::size_t band_end = 0;
  std::size_t next_stretch = first;
  double untimed_weight = 0;  // Reading the clock would slow the smallest launches down.
  for (std::size_t i = 0; i < launches.size(); ++i) {
    // A graph's edge, or a profiler, may have cut the band short.
    if (const std::size_t end = i + launches[i].band.length; end > i && end <= launches.size()) {
      band_start = i;
      band_end = end;
    }
    if (i < first) continue;
    if (untimed_weight >= 1) {
      if (has_passed(pause)) return launches.size() - i;
      untimed_weight = 0;
    }

    if (i < band_end && i >= next_stretch) {
      const BandRun stretch(launches.subspan(band_start, band_end - band_start), i - band_start);
      next_stretch = i + stretch.length();
      if (stretch.pays()) {
        stretch.run(cache_bytes);
        first = next_stretch;
        untimed_weight = 1;
        continue;
      }
    }
    untimed_weight += run_launch(launches[i]);
  }
  return 0;
}

}  // namespace frit::devices::cpu
