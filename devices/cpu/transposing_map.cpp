#include "devices/cpu/transposing_map.h"

#include <algorithm>
#include <vector>

#include "devices/cpu/box.h"
#include "devices/cpu/loop_tasks.h"
#include "devices/cpu/memory.h"
#include "devices/cpu/transpose.h"
#include "support/arithmetic.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

using ir::Step;
using ir::Stride;

constexpr std::int64_t tile_points = 1 << 15;
constexpr std::int64_t tile_side = 32;
/// Added to a long row of scratch, so that rows do not share cache sets.
constexpr std::int64_t padding = 16;
constexpr int tasks_per_thread = 8;

/// A load or a store that goes through scratch.
struct Turned {
  ir::Instruction access;
  int axis;  ///< Along which its neighbours lie.
};

std::vector<Turned> find_turned(const ir::Kernel& kernel) {
  std::vector<Turned> turned;
  if (kernel.form != ir::Form::map) return turned;
  for (const ir::Instruction& access : kernel.code) {
    if (access.step != Step::store && !access.is_plain_load()) continue;
    const auto& strides = kernel.accesses[access.slot].strides;
    const auto* const unit = std::ranges::find(strides, Stride::unit);
    if (strides[kernel.rank() - 1] == Stride::any && unit != strides.end()) {
      turned.push_back({access, static_cast<int>(unit - strides.begin())});
    }
  }
  return turned;
}

/// The kernel with its turned accesses in row-major scratch.
ir::Kernel straighten(ir::Kernel kernel) {
  for (const Turned& turned : find_turned(kernel)) {
    auto& strides = kernel.accesses[turned.access.slot].strides;
    std::fill_n(strides.begin(), kernel.rank() - 1, Stride::any);
    strides[kernel.rank() - 1] = Stride::unit;
  }
  return kernel;
}

/// Whether it only moves elements, and one side runs along its last axis.
bool is_copy(const ir::Kernel& kernel) {
  const auto runs_along = [&](const ir::Access& access) {
    return access.strides[kernel.rank() - 1] == Stride::unit;
  };
  return kernel.code.size() == 2 && kernel.code[0].is_plain_load() &&
         kernel.code[0].dtype == kernel.code[1].dtype && std::ranges::any_of(kernel.accesses, runs_along);
}

class TransposingMap : public Routine {
 public:
  TransposingMap(const ir::Kernel& kernel, const std::string& code, const Hardware& hardware)
      : Routine(kernel, points_per_task(kernel)),
        turned_(find_turned(kernel)),
        straight_(load_loops(straighten(kernel), code, hardware)),
        unit_(hardware.vector_unit) {}

  void run(Arguments arguments, int threads) const override {
    const Box whole = Box::of(kernel(), arguments);
    const Extents tile = choose_tile(whole);
    std::int64_t tiles = 1;
    for (int axis = 0; axis <= last_; ++axis) tiles *= ceil_divide(whole.extents[axis], tile[axis]);
    const std::int64_t tasks = std::min(task_count(arguments, threads, tasks_per_thread), tiles);
    parallel_for(tasks, [&](std::int64_t task) {
      std::vector<ir::Word> own(arguments.begin(), arguments.end());
      for (std::int64_t number = task * tiles / tasks; number < (task + 1) * tiles / tasks; ++number) {
        Box box = whole;
        std::int64_t digits = number;
        for (int axis = last_; axis >= 0; --axis) box.take_block(axis, tile[axis], digits);
        run_tile(arguments, box, own);
      }
    });
  }

 private:
  /// Long along the axes that some access runs along. What room that leaves goes to the others.
  Extents choose_tile(const Box& whole) const {
    Extents tile;
    tile.fill(1);
    std::int64_t points = 1;
    const auto grow = [&](int axis, std::int64_t limit) {
      points /= tile[axis];
      tile[axis] = even_block(whole.extents[axis], std::min(limit, tile_points / points), 1);
      points *= tile[axis];
    };
    grow(last_, tile_side);
    for (const Turned& turned : turned_) grow(turned.axis, tile_side);
    for (int axis = last_; axis >= 0; --axis) grow(axis, tile_points);
    return tile;
  }

  /// `own` holds the kernel's arguments, and gets those of the tile.
  void run_tile(Arguments arguments, const Box& box, std::vector<ir::Word>& own) const {
    Extents strides{};
    std::int64_t size = 1;
    for (int axis = last_; axis >= 0; --axis) {
      own[ir::Kernel::extent_argument(axis)] = box.extents[axis];
      strides[axis] = size;
      size *= box.extents[axis];
      if (axis == last_ && size >= 4 * padding) size = round_up(size, padding) | padding;
    }
    for (const ir::Instruction& access : kernel().code) {
      if (!access.has_access()) continue;
      own[kernel().base_argument(access.slot)] = base_at(kernel(), arguments, access, box);
    }
    if (is_copy_) {  // The other access takes the place of the scratch.
      const Turned& turned = turned_.front();
      const int other = 1 - turned.access.slot;
      std::copy_n(&arguments[kernel().stride_argument(other, 0)], last_ + 1,
                  &own[kernel().stride_argument(turned.access.slot, 0)]);
      return turn(turned, arguments, own, 0, own[kernel().base_argument(turned.access.slot)],
                  own[kernel().base_argument(other)]);
    }
    const std::int64_t bytes = round_up(size * static_cast<std::int64_t>(sizeof(ir::Word)), 64);
    std::byte* scratch = thread_scratch(bytes * std::ssize(turned_));
    for (const Turned& turned : turned_) {
      const int slot = turned.access.slot;
      own[kernel().base_argument(slot)] = reinterpret_cast<ir::Word>(std::exchange(scratch, scratch + bytes));
      std::copy_n(strides.begin(), last_ + 1, &own[kernel().stride_argument(slot, 0)]);
    }

    const auto turn_all = [&](Step step) {
      for (const Turned& turned : turned_) {
        if (turned.access.step != step) continue;
        turn(turned, arguments, own, 0, base_at(kernel(), arguments, turned.access, box),
             own[kernel().base_argument(turned.access.slot)]);
      }
    };
    turn_all(Step::load);
    straight_->run(own, 1);
    turn_all(Step::store);
  }

  /// Copies between the tile's part of memory and scratch, over the axes from `axis` on.
  void turn(const Turned& turned, Arguments arguments, Arguments own, int axis, ir::Word memory,
            ir::Word scratch) const {
    const auto stride = [&](Arguments of, int along) {
      return static_cast<std::int64_t>(of[kernel().stride_argument(turned.access.slot, along)]);
    };
    const int bytes = size_of(turned.access.dtype);
    if (axis < last_) {
      for (std::int64_t index = 0; index < (axis == turned.axis ? 1 : extent_of(own, axis)); ++index) {
        turn(turned, arguments, own, axis + 1, memory + (index * stride(arguments, axis) * bytes),
             scratch + (index * stride(own, axis) * bytes));
      }
      return;
    }
    Transpose* const transpose = transpose_for(unit_, bytes);
    auto* const far = reinterpret_cast<void*>(memory);
    auto* const near = reinterpret_cast<void*>(scratch);
    const std::int64_t height = extent_of(own, turned.axis);
    const std::int64_t width = extent_of(own, last_);
    if (turned.access.step == Step::load) {
      transpose(far, stride(arguments, last_), near, stride(own, turned.axis), width, height);
    } else {
      transpose(near, stride(own, turned.axis), far, stride(arguments, last_), height, width);
    }
  }

  std::vector<Turned> turned_;
  std::unique_ptr<Routine> straight_;
  VectorUnit unit_;
  bool is_copy_ = is_copy(kernel());
  int last_ = kernel().rank() - 1;
};

}  // namespace

bool transposes(const ir::Kernel& kernel) { return !find_turned(kernel).empty(); }

std::string compile_transposing_map(const ir::Kernel& kernel, const Hardware& hardware) {
  return compile_loops(straighten(kernel), hardware);
}

std::unique_ptr<Routine> load_transposing_map(const ir::Kernel& kernel, const std::string& code,
                                              const Hardware& hardware) {
  return std::make_unique<TransposingMap>(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
