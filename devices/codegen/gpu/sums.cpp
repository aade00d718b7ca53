#include "devices/codegen/gpu/sums.h"

#include <algorithm>

#include "devices/codegen/evaluator.h"
#include "devices/codegen/scalar_ops.h"

namespace frit::codegen::gpu {
namespace {

/// The rows and columns that a warp loads at once, and the lines of each of its four matrices.
constexpr int square_side = ir::TensorUnit::rows;
constexpr int matrix_lines = ir::TensorUnit::columns;

/// Runs that one wide load takes, and that neighbouring threads load without a conflict.
Places places_of_a_thread(Value number, int workers, int extent) {
  const int count = extent / workers;
  const int run = std::min(count, 4);
  return {number * run, count, run, workers * run};
}

}  // namespace

Lines::Lines(Pointer memory, const PanelLayout& layout)
    : first(memory.as(memory_dtype(layout.dtype))), layout(layout) {}

// A warp can turn halves as it loads them, but no other elements.
PanelLayout Blocking::layout(int side, int depth, bool runs_along_depth) const {
  const int extent = side == 0 ? tile.rows : tile.columns;
  if (unit == nullptr) return {extent, depth, dtype, false};
  return {extent, depth, unit->inputs[side], runs_along_depth || !is_half(unit->inputs[side])};
}

Worker::Worker(Builder& builder, const Dialect& dialect, const Blocking& blocking)
    : dialect(dialect), blocking(blocking), thread(convert(dialect.thread_index(builder), DType::u32)) {
  const Value number = blocking.unit != nullptr ? thread / dialect.warp_width() : thread;
  const Value across = number % blocking.workers_across;
  const Value down = number / blocking.workers_across % blocking.workers_down;
  slice = blocking.slices > 1 ? number / (blocking.workers_across * blocking.workers_down) : thread.like(0);
  if (blocking.unit == nullptr) {
    rows = places_of_a_thread(down, blocking.workers_down, blocking.tile.rows);
    columns = places_of_a_thread(across, blocking.workers_across, blocking.tile.columns);
    return;
  }
  const int height = blocking.tile.rows / blocking.workers_down;
  const int width = blocking.tile.columns / blocking.workers_across;
  const Value lane = thread % dialect.warp_width();
  rows = {(down * height) + (lane / 4), height / matrix_lines, 1, matrix_lines};
  columns = {(across * width) + (lane % 4 * 2), width / matrix_lines * 2, 2, matrix_lines};
}

Sums::Sums(const Worker& worker) : worker_(worker) {
  const Value zero = worker.thread.builder().constant(0, worker.blocking.dtype);
  for (int i = 0; i < worker.rows.count * worker.columns.count; ++i) sums_.emplace_back(zero);
}

void Sums::add_products(const Lines& left, const Lines& right) const {
  if (worker_.blocking.unit == nullptr) return multiply_by_threads(left, right);
  multiply_by_warps([&](int square, int step) { return load_square(left, 0, square, step); }, right);
}

void Sums::multiply_by_threads(const Lines& left, const Lines& right) const {
  const Value first = worker_.slice;
  const auto add_line = [&](Value deep) {
    const auto load = [&](const Lines& lines, const Places& places) {
      std::vector<Value> elements;
      for (int i = 0; i < places.count; i += places.run) {
        const int alignment = std::min(wide_bytes, places.run * size_of(lines.layout.dtype));
        const Value run =
            (lines.at(places.first, deep) + places.distance(i)).load(places.run, {.alignment = alignment});
        for (int lane = 0; lane < places.run; ++lane) elements.push_back(extract(run, lane));
      }
      return elements;
    };
    const std::vector<Value> rows = load(left, worker_.rows);
    const std::vector<Value> columns = load(right, worker_.columns);
    for (std::size_t i = 0; i < sums_.size(); ++i)
      sums_[i].set(multiply_add(rows[i / columns.size()], columns[i % columns.size()], sums_[i].get()));
  };
  const int slices = worker_.blocking.slices;
  first.builder().loop(first.like(0), first.like(right.layout.depth), first.like(slices),
                       [&](Value deep) { add_line(first + deep); });
}

/// Sixteen of the warp's rows or columns over one step of depth, in the order in which the unit takes them.
std::array<Value, 4> Sums::load_square(const Lines& lines, int side, int square, int step) const {
  const TensorCores& cores = *worker_.dialect.tensor_cores;
  const int half_depth = wide_bytes / size_of(lines.layout.dtype);
  const Value lane = worker_.thread % worker_.dialect.warp_width();
  const Value line = lane % matrix_lines;
  const Value odd = lane / matrix_lines % 2;
  const Value late = lane / (2 * matrix_lines);
  const Value corner = (side == 0 ? worker_.rows : worker_.columns).first / square_side * square_side;
  const Value across = corner + ((side == 0 ? odd : late) * matrix_lines);
  const Value deep = ((worker_.slice * 2) + (side == 0 ? late : odd)) * half_depth;
  const Pointer own =
      lines.layout.runs_along_depth ? lines.at(across + line, deep) : lines.at(across, deep + line);
  std::array<Value, 4> words = cores.load_matrices(
      own + lines.layout.offset(square * square_side, step * worker_.blocking.slices * 2 * half_depth),
      !lines.layout.runs_along_depth);
  if (worker_.blocking.unit->precision == Precision::tf32)
    std::ranges::transform(words, words.begin(), cores.round_to_tf32);
  return words;
}

void Sums::multiply_by_warps(const std::function<std::array<Value, 4>(int, int)>& left,
                             const Lines& right) const {
  const int steps = right.layout.depth * size_of(right.layout.dtype) / ir::TensorUnit::depth_bytes /
                    worker_.blocking.slices;
  for (int step = 0; step < steps; ++step) {
    std::vector<Value> columns;  // A word for each of the thread's.
    for (int square = 0; square < worker_.columns.count / 4; ++square)
      std::ranges::copy(load_square(right, 1, square, step), std::back_inserter(columns));
    for (int row = 0; row < worker_.rows.count; row += 2) {
      const std::array<Value, 4> rows = left(row / 2, step);
      for (int column = 0; column < worker_.columns.count; column += 2) {
        const auto own = [&](int i) -> const Variable& { return at(row + (i / 2), column + (i % 2)); };
        const std::array<Value, 4> totals = worker_.dialect.tensor_cores->multiply(
            *worker_.blocking.unit, rows, std::span(columns).subspan(column).first<2>(),
            {own(0).get(), own(1).get(), own(2).get(), own(3).get()});
        for (int i = 0; i < 4; ++i) own(i).set(totals[i]);
      }
    }
  }
}

Sums::Packed Sums::pack(const Worker& worker, const std::function<Value(int, int)>& element) {
  Packed squares;
  for (int row = 0; row < worker.rows.count; row += 2) {
    for (int column = 0; column < worker.columns.count; column += 4) {
      for (int i = 0; Value& word : squares.emplace_back()) {
        const int own_row = row + (i % 2);
        const int own_column = column + (i / 2 * 2);
        const Value low = element(own_row, own_column);
        word = worker.dialect.tensor_cores->pack(low, element(own_row, own_column + 1),
                                                 worker.blocking.unit->inputs[0]);
        ++i;
      }
    }
  }
  return squares;
}

void Sums::add_products(const Packed& left, const Lines& right) const {
  const int steps = worker_.columns.count / 4;
  multiply_by_warps([&](int square, int step) { return left[(square * steps) + step]; }, right);
}

}  // namespace frit::codegen::gpu
