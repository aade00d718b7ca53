#pragma once

#include <memory>
#include <span>

#include "devices/codegen/gpu/schedule.h"

// The schedule of each form, and the rule by which they size a thread's share.

namespace frit::codegen::gpu {

/// For `columns`, and for `map`, which is columns of no length.
std::unique_ptr<Schedule> schedule_columns(const ir::Kernel& kernel, const Dialect& dialect);
/// For a `map` that has a tile.
std::unique_ptr<Schedule> schedule_turning_map(const ir::Kernel& kernel, const Dialect& dialect);
std::unique_ptr<Schedule> schedule_rows(const ir::Kernel& kernel, const Dialect& dialect);
std::unique_ptr<Schedule> schedule_contraction(const ir::Kernel& kernel, const Dialect& dialect);
std::unique_ptr<Schedule> schedule_chain(const ir::Kernel& kernel, const Dialect& dialect);
std::unique_ptr<Schedule> schedule_sort(const ir::Kernel& kernel, const Dialect& dialect);
/// For `rows` that have a scan.
std::unique_ptr<Schedule> schedule_scan(const ir::Kernel& kernel, const Dialect& dialect);
/// For `columns` whose loop has an order.
std::unique_ptr<Schedule> schedule_scatter(const ir::Kernel& kernel, const Dialect& dialect);

/// The keys that one block sorts.
inline constexpr int sort_tile = 1024;

/// The points that a thread works on at once.
struct Share {
  int packs = 1;
  int lanes = 1;
};

/// `points`, a power of two, cut into packs that fill a wide access of the largest element along the axis.
Share pack_points(const ir::Kernel& kernel, int lane_axis, int points);

/// `most`, halved until the loads of `values` fit in registers and their code is quick to compile.
int affordable_points(const ir::Kernel& kernel, std::span<const ir::ValueId> values, int most);

/// The 32-bit registers that one value takes.
constexpr int registers_for(DType dtype) { return size_of(dtype) > 4 ? 2 : 1; }

}  // namespace frit::codegen::gpu
