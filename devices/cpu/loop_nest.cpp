#include "devices/cpu/loop_nest.h"

#include <algorithm>
#include <map>

#include "devices/cpu/edges.h"
#include "devices/cpu/odometer.h"
#include "devices/cpu/row_sums.h"
#include "ir/op_table.h"
#include "ir/slices.h"
#include "ir/stages.h"
#include "support/arithmetic.h"

namespace frit::devices::cpu {
namespace {

using codegen::Variable;
using ir::Form;
using Values = std::span<const ValueId>;
using Visit = std::function<void(Point&)>;

/// Above this cost a loop body is emitted once, with masks, to save compile time.
constexpr int max_cost_with_separate_tail = 64;
constexpr int max_inlined_transcendentals = 8;

/// The terms that one lane adds up before it carries. More would cost accuracy, and fewer time.
constexpr int run_length = 16;

/// A strip's accumulators fill half of AVX2's registers. Longer slices are best read from end to end.
constexpr int strip_bytes = 256;
constexpr int max_strips = 4;
constexpr int max_cost_in_strips = 8;
constexpr int min_terms_in_strips = 8;

constexpr int prefetch_bytes = 2048;
constexpr int prefetch_slices = 12;
/// With more, the processor has as many reads in flight as it can take.
constexpr std::size_t max_prefetched_loads = 3;

/// The loads that read each element once, along memory.
std::vector<ValueId> loads_to_prefetch(const ir::Kernel& kernel, const ir::Stages& stages) {
  std::vector<ValueId> loads;
  for (ValueId id = 0; id < kernel.value_count(); ++id) {
    const ir::Instruction& load = kernel.code[id];
    if (load.is_plain_load() && stages.varies[id] == low_bits(kernel.rank()) &&
        kernel.accesses[load.slot].strides[lane_axis_of(kernel)] == ir::Stride::unit) {
      loads.push_back(id);
    }
  }
  return loads.size() <= max_prefetched_loads ? loads : std::vector<ValueId>();
}

class Scheduler {
 public:
  Scheduler(codegen::Builder& builder, const ir::Kernel& kernel, const Hardware& hardware,
            LoopOptions options)
      : builder_(builder),
        kernel_(kernel),
        stages_(stages_of(kernel)),
        frame_{.builder = builder,
               .kernel = kernel,
               .varies = stages_.varies,
               .lane_axis = lane_axis_of(kernel)},
        accumulators_(kernel.code.size()) {
    int widest = 4;
    int transcendentals = 0;
    for (ValueId id = 0; id < static_cast<ValueId>(kernel.code.size()); ++id) {
      if (frame_.varies_along_lanes(id)) widest = std::max(widest, size_of(kernel.code[id].dtype));
      if (ir::info_of(kernel.code[id].op).is_transcendental()) ++transcendentals;
    }
    frame_.outlines_maths = transcendentals > max_inlined_transcendentals;
    frame_.overruns = options.overruns;
    if (hardware.vector_unit == VectorUnit::avx2) frame_.dear_mask_bytes = 32;
    // Each dependency chain needs another to overlap with, and more if the body is too long for the processor
    // to see the next iteration.
    const int registers = frame_.outlines_maths || options.is_hot ? 4 : 2;
    lanes_ = registers * hardware.properties.vector_lanes * 4 / widest;
    strip_lanes_ = strip_bytes / widest;
    if (walks_rows_ && kernel.form == Form::columns) lanes_ = 1;
    if (kernel.row_bound != 0) lanes_ = kernel.row_bound;
  }

  void emit(std::span<const Value> parameters, bool may_stream) {
    const Pointer arguments = builder_.pointer(parameters[0], DType::i64);
    for (int i = 0; i < kernel_.argument_count(); ++i) frame_.arguments.push_back((arguments + i).load());
    frame_.mapped_address = parameters[0];
    if (may_stream) {
      frame_.streams = not_equal(parameters[5], 0);
      prefetched_ = loads_to_prefetch(kernel_, stages_);
    }
    Point point(frame_);
    assign_scratch(point, parameters[3], parameters[4]);
    const Value begin = bit_cast(parameters[1], DType::i64);
    const Value end = bit_cast(parameters[2], DType::i64);
    if (walks_rows_) {
      for_each_row(point, begin, end);
    } else {
      for_each_segment(point, begin, end);
    }
  }

 private:
  void assign_scratch(Point& point, Value scratch, Value row_bytes) {
    Pointer row = builder_.pointer(scratch, DType::u8);
    for (const ValueId id : spilled_values(kernel_, stages_)) {
      point.set_spill_row(id, row.as(ir::compute_dtype(kernel_.code[id].dtype)));
      row = row + row_bytes;
    }
    for (int i = total_rows(kernel_, stages_); i > 0; --i)
      total_rows_.push_back(std::exchange(row, row + row_bytes));
  }

  void for_each_row(Point& point, Value begin, Value end) {
    const Odometer odometer(frame_, begin);
    builder_.loop(begin, end, [&](Value) {
      odometer.read(point);
      for (const ir::Stage& stage : stages_.passes) {
        for (const ValueId id : stage.outer) point.run(id);
        pass_over_row(point, stage);
      }
      for (const ValueId id : stages_.finish) point.run(id);
      odometer.advance(kernel_.outer_rank - 1, builder_.index(1));
    });
  }

  void pass_over_row(Point& point, const ir::Stage& stage) {
    for (const ValueId id : stage.inner) {
      if (kernel_.code[id].is_fold()) {
        accumulators_[id] = Variable(splat(identity_of(kernel_.code[id], builder_), lanes_));
      }
    }
    RowSums sums(builder_);
    if (kernel_.row_bound == 0) {  // Otherwise each lane has one term.
      for (const ValueId id : float_sums(kernel_, stage)) sums.add(accumulators_[id]);
    }
    const auto finish = [&](Point& lanes) {
      for (const ValueId id : stage.kept) lanes.spill(id);
      if (stages_.passes.size() == 1) {
        prefetch_ahead(lanes);
      } else if (&stage == &stages_.passes[1] && kernel_.outer_rank > 0) {
        prefetch_next_row(lanes);
      }
    };
    const Variable spill_start(builder_.index(0));
    for_inner_axes(point, kernel_.outer_rank, frame_.lane_axis, [&](Point& line) {
      const auto [begin, end] = inner_bounds(line, frame_.lane_axis);
      sweep(line, stage.inner, {begin, end, spill_start.get()}, finish, &sums);
      spill_start.set(spill_start.get() + (end - begin));
    });
    sums.finish();
    for (const ValueId id : stage.inner) {
      if (!kernel_.code[id].is_fold()) continue;
      Value total = accumulators_[id].get();
      for (int half = lanes_ / 2; half > 0; half /= 2) {
        total = combine(kernel_.code[id], extract(total, 0, half), extract(total, half, half));
      }
      point.define(id, total);
    }
  }

  // Arithmetic fills the processor's window, and memory would stand idle meanwhile.
  void prefetch_ahead(const Point& lanes) const {
    for (const ValueId id : prefetched_) lanes.prefetch(id, prefetch_bytes);
  }

  // Only the first pass over a row reads memory.
  void prefetch_next_row(Point lanes) const {
    Value& row = lanes.coordinates[kernel_.outer_rank - 1];
    row = row + 1;
    for (const ValueId id : prefetched_) lanes.prefetch(id, 0);
  }

  /// A stretch of the lane axis, and where its first point is in the rows of scratch.
  struct Range {
    Value begin;
    Value end;
    Value spill_start;
  };

  /// Map and columns: runs along the last outer axis. Whole lines get a loop of their own, in which an
  /// address costs one addition, since a line may be as short as a pixel's channels.
  void for_each_segment(Point& point, Value begin, Value end) {
    const Value zero = builder_.index(0);
    const int lane_axis = frame_.lane_axis;
    const Odometer odometer(frame_, begin);
    const Variable left(end - begin);
    const auto take_lines = [&] {
      odometer.read(point);
      const Value first = point.coordinates[lane_axis];
      Value length = lesser(left.get(), frame_.extent(lane_axis) - first);
      if (kernel_.form == Form::columns) length = lesser(length, builder_.index(column_tile));
      if (lane_axis == 0 || kernel_.form == Form::columns) {
        run_segment(point, {first, first + length, zero});
        left.set(left.get() - length);
      } else {
        const Value first_line = point.coordinates[lane_axis - 1];
        const Value end_line =
            select(equal(length, frame_.extent(lane_axis)), frame_.extent(lane_axis - 1), zero);
        const Variable line(first_line);
        const Variable goes_on(builder_.constant(true, DType::boolean));
        builder_.loop_while([&] { return goes_on.get(); },
                            [&] {
                              Point own = point;
                              own.coordinates[lane_axis - 1] = line.get();
                              run_segment(own, {first, first + length, zero});
                              line.set(line.get() + 1);
                              left.set(left.get() - length);
                              goes_on.set((line.get() < end_line) & (left.get() >= length));
                            });
        odometer.advance(lane_axis - 1, line.get() - first_line - 1);
      }
      odometer.advance(lane_axis, length);
    };
    builder_.loop_while([&] { return left.get() > 0; }, take_lines);
  }

  void run_segment(Point& point, const Range& range) {
    for (const ir::Stage& stage : stages_.passes) {
      sweep(point, stage.outer, range, [&](Point& lanes) {
        for (const ValueId id : stage.outer) {
          if (lanes.has_spill_row(id)) lanes.spill(id);
        }
        for (const ValueId id : stage.inner) {
          if (!kernel_.code[id].is_fold()) continue;
          lanes.define(id, identity_of(kernel_.code[id], builder_));
          lanes.spill(id);
        }
      });
      if (const ValueId fold = fold_for_strips(stage); fold != ir::no_value) {
        const Range rest = pass_over_strips(point, stage, fold, range);
        builder_.when(rest.begin < rest.end, [&] { pass_over_columns(point, stage, rest); });
      } else {
        pass_over_columns(point, stage, range);
      }
    }
    sweep(point, stages_.finish, range, [&](const Point& lanes) {
      if (stages_.passes.empty()) prefetch_ahead(lanes);
    });
  }

  /// The stage's fold, if all that it does is a light reduction of slices that an index picks.
  ValueId fold_for_strips(const ir::Stage& stage) const {
    const auto has_effect = [&](ValueId id) {
      return kernel_.code[id].is_fold() || kernel_.code[id].step == ir::Step::store;
    };
    std::vector<ValueId> varying;
    std::ranges::copy_if(stage.inner, std::back_inserter(varying),
                         [&](ValueId id) { return frame_.varies_along_lanes(id); });
    const bool fits = std::ranges::count_if(stage.inner, has_effect) == 1 &&
                      kernel_.code[stage.inner.back()].reduces() && !picked_slices(stage).empty() &&
                      ir::cost_of(kernel_, varying) <= max_cost_in_strips;
    return fits ? stage.inner.back() : ir::no_value;
  }

  /// Folds whole strips of columns in registers, to the same bits as below. Returns the rest of the range.
  Range pass_over_strips(const Point& point, const ir::Stage& stage, ValueId fold, const Range& range) {
    const Value width = range.end - range.begin;
    const Value pays = (width <= max_strips * strip_lanes_) & (term_count(point) >= min_terms_in_strips);
    const Value covered = select(pays, width & -strip_lanes_, 0);
    const bool carries = codegen::is_float_sum(kernel_.code[fold]);
    builder_.loop(builder_.index(0), covered, builder_.index(strip_lanes_), [&](Value column) {
      Point strip = point;
      strip.lanes = strip_lanes_;
      strip.spill_index = column;
      strip.coordinates[frame_.lane_axis] = range.begin + column;
      const Variable run(splat(identity_of(kernel_.code[fold], builder_), strip_lanes_));
      const Variable total(run.get());
      const Variable added(builder_.index(0));
      for_inner_axes(strip, kernel_.outer_rank, kernel_.rank(), [&](Point& line) {
        for (const auto& [access, moved_by] : slices_ahead(line, stage)) line.prefetch(access, 0, moved_by);
        for (const ValueId id : std::span(stage.inner).first(stage.inner.size() - 1)) line.run(id);
        run.set(line.fold(fold, run.get()));
        if (!carries) return;
        added.set(added.get() + 1);
        builder_.rarely(equal(added.get() & (run_length - 1), 0), [&] {
          const codegen::CarriedSum sum = codegen::carry({total.get(), run.get()});
          total.set(sum.total);
          run.set(sum.run);
        });
      });
      strip.define(fold, carries ? total.get() + run.get() : run.get());
      strip.spill(fold);
    });
    return {range.begin + covered, range.end, covered};
  }

  void pass_over_columns(const Point& point, const ir::Stage& stage, const Range& range) {
    const std::vector<ValueId> sums = float_sums(kernel_, stage);
    // Scratch has room for a whole last vector, so this needs no mask.
    const auto update_sums = [&](const std::function<codegen::CarriedSum(codegen::CarriedSum)>& update) {
      if (sums.empty()) return;
      builder_.loop(builder_.index(0), range.end - range.begin, builder_.index(lanes_), [&](Value column) {
        for (std::size_t i = 0; i < sums.size(); ++i) {
          const Pointer run = point.spill_row(sums[i]) + (range.spill_start + column);
          const Pointer total = total_rows_[i].as(run.element()) + column;
          const codegen::CarriedSum sum = update({total.load(lanes_), run.load(lanes_)});
          total.store(sum.total);
          run.store(sum.run);
        }
      });
    };
    const Value has_totals = term_count(point) >= run_length;
    builder_.when(has_totals, [&] {
      update_sums(
          [](codegen::CarriedSum sum) { return codegen::CarriedSum{sum.run, sum.run}; });  // Both are 0.
    });
    const Variable added(builder_.index(0));
    for_inner_axes(point, kernel_.outer_rank, kernel_.rank(), [&](Point& line) {
      const std::map<ValueId, Value> slices = slices_ahead(line, stage);
      sweep(line, stage.inner, range, [&](const Point& lanes) {
        if (&stage == stages_.passes.data()) prefetch_ahead(lanes);
        for (const auto& [access, moved_by] : slices) lanes.prefetch(access, 0, moved_by);
      });
      added.set(added.get() + 1);
      builder_.when(equal(added.get() & (run_length - 1), 0), [&] { update_sums(codegen::carry); });
    });
    builder_.when(has_totals, [&] {
      update_sums(
          [](codegen::CarriedSum sum) { return codegen::CarriedSum{sum.total, sum.total + sum.run}; });
    });
  }

  /// The accesses that an index moves a whole slice at a time.
  std::vector<ValueId> picked_slices(const ir::Stage& stage) const {
    std::vector<ValueId> accesses;
    std::ranges::copy_if(stage.inner, std::back_inserter(accesses), [&](ValueId id) {
      const ValueId index = kernel_.code[id].moved_by();
      return index != ir::no_value && !frame_.varies_along_lanes(index) &&
             has_bit(frame_.varies[index], kernel_.rank() - 1) &&
             kernel_.accesses[kernel_.code[id].slot].strides[frame_.lane_axis] == ir::Stride::unit;
    });
    return accesses;
  }

  /// Where each will be some steps from this line. No prefetcher could guess that.
  std::map<ValueId, Value> slices_ahead(Point line, const ir::Stage& stage) const {
    const int last = kernel_.rank() - 1;
    line.coordinates[last] = lesser(line.coordinates[last] + prefetch_slices, inner_extent(line, last) - 1);
    std::map<ValueId, Value> slices;
    for (const ValueId id : picked_slices(stage)) {
      const ValueId index = kernel_.code[id].moved_by();
      for (const ValueId needed : ir::slice(kernel_, {&index, 1})) {
        if ((frame_.varies[needed] & kernel_.inner_axes()) != 0) line.run(needed);
      }
      slices.emplace(id, line.value(index));
    }
    return slices;
  }

  Value inner_extent(Point point, int axis) const {
    const ValueId end = axis == kernel_.outer_rank ? kernel_.loop.end : ir::no_value;
    return end == ir::no_value ? frame_.extent(axis) : lesser(point.value(end), frame_.extent(axis));
  }

  std::pair<Value, Value> inner_bounds(Point point, int axis) const {
    if (!kernel_.loop.has_segments()) return {builder_.index(0), inner_extent(point, axis)};
    return {point.value(kernel_.loop.segment_begin), point.value(kernel_.loop.segment_end)};
  }

  Value term_count(const Point& point) const {
    Value count = builder_.index(1);
    for (int axis = kernel_.outer_rank; axis < kernel_.rank(); ++axis) {
      const auto [begin, end] = inner_bounds(point, axis);
      count = count * (end - begin);
    }
    return count;
  }

  void for_inner_axes(const Point& outside, int axis, int end_axis, const Visit& visit) {
    Point point = outside;
    if (axis == end_axis) {
      visit(point);
      return;
    }
    const auto [begin, end] = inner_bounds(point, axis);
    builder_.loop(begin, end, [&](Value index) {
      point.coordinates[axis] = index;
      for_inner_axes(point, axis + 1, end_axis, visit);
    });
  }

  /// Evaluates values along a range of the lane axis: once those that are the same in all lanes, and the
  /// others in a vector loop whose body ends with `finish`.
  void sweep(Point& point, Values values, const Range& range, const Visit& finish = nullptr,
             const RowSums* sums = nullptr) {
    std::vector<ValueId> varying;
    for (const ValueId id : values) {
      if (frame_.varies_along_lanes(id) || kernel_.code[id].is_fold()) {
        varying.push_back(id);
      } else {
        point.run(id);
      }
    }
    const auto body = [&](Value index, Value mask, Value is_full, const Edges* edges = nullptr) {
      Point lanes = point;
      lanes.lanes = lanes_;
      lanes.mask = mask;
      lanes.is_full = is_full;
      lanes.spill_index = range.spill_start + (index - range.begin);
      lanes.coordinates[frame_.lane_axis] = index;
      for (const ValueId id : varying) {
        if (edges != nullptr && edges->results.contains(id)) {
          lanes.define(id, edges->results.at(id));
        } else {
          step(lanes, id);
        }
      }
      if (finish) finish(lanes);
    };
    const auto mask_from = [&](Value index) {
      return builder_.lane_numbers(lanes_, DType::i32) <
             convert(lesser(range.end - index, index.like(lanes_)), DType::i32);
    };

    const Value width = builder_.index(lanes_);
    const auto loop_until = [&](Value end, const std::function<void(Value)>& step) {
      if (sums == nullptr || sums->empty()) return builder_.loop(range.begin, end, width, step);
      const Value run = width * run_length;
      builder_.loop(range.begin, end, run, [&](Value first) {
        builder_.loop(first, lesser(first + run, end), width, step);
        sums->end_run();
      });
    };
    if (lanes_ == 1) {
      loop_until(range.end, [&](Value index) { body(index, {}, {}); });
    } else if (kernel_.row_bound != 0) {
      body(range.begin, mask_from(range.begin), {});
    } else if (ir::cost_of(kernel_, varying) > max_cost_with_separate_tail) {
      loop_until(range.end, [&](Value index) { body(index, mask_from(index), index + width <= range.end); });
    } else if (const std::vector<ValueId> tests = tests_with_edges(frame_, varying); !tests.empty()) {
      loop_until(range.end, [&](Value index) {
        Point first_lane = point;
        first_lane.coordinates[frame_.lane_axis] = index;
        const Edges edges(first_lane, frame_, tests, lanes_);
        const Value is_full = index + width <= range.end;
        builder_.when(
            is_full & edges.are_elsewhere, [&] { body(index, {}, {}, &edges); },
            [&] { body(index, mask_from(index), is_full); });
      });
    } else {
      const Value tail = range.end - ((range.end - range.begin) & (lanes_ - 1));
      loop_until(tail, [&](Value index) { body(index, {}, {}); });
      builder_.when(tail < range.end, [&] {
        body(tail, mask_from(tail), {});
        // A row may consist of many lines that are all tail.
        if (sums != nullptr && kernel_.inner_rank > 1) sums->end_run();
      });
    }
  }

  void step(Point& point, ValueId id) {
    if (!kernel_.code[id].is_fold()) {
      point.run(id);
    } else if (walks_rows_) {
      point.define(id, point.fold(id, accumulators_[id].get()));
      accumulators_[id].set(point.value(id));
    } else {
      point.define(id, point.fold(id, point.value(id)));
      point.spill(id);
    }
  }

  codegen::Builder& builder_;
  const ir::Kernel& kernel_;
  ir::Stages stages_;
  Frame frame_;
  bool walks_rows_ = walks_rows(kernel_);
  int lanes_ = 1;
  int strip_lanes_ = 1;
  std::vector<ValueId> prefetched_;
  std::vector<Variable> accumulators_;  ///< For each fold, where rows are walked.
  std::vector<Pointer> total_rows_;     ///< For each sum of a pass, where columns are.
};

}  // namespace

void define_kernel(codegen::Builder& builder, std::string_view name, const ir::Kernel& kernel,
                   const Hardware& hardware, LoopOptions options) {
  builder.define(name, 6, [&](std::span<const Value> parameters) {
    Scheduler(builder, kernel, hardware, options).emit(parameters, options.may_stream);
  });
}

}  // namespace frit::devices::cpu
