#include "devices/cpu/packing.h"

#include <cstring>

namespace frit::devices::cpu {
namespace {

/// With no more rows than this, packing the right input costs more than it saves.
constexpr std::int64_t max_rows_unpacked = 12;
/// Nor does it save anything where all the lines of a panel stay in the nearest cache as they lie.
constexpr std::int64_t max_bytes_unpacked = 24 << 10;
/// Lines that lie a multiple of this apart fall in the same few cache sets.
constexpr std::int64_t aliasing_bytes = 1024;
/// The most lanes that a prologue's last vector can run past the end of a line.
constexpr std::int64_t max_overrun = 64;

}  // namespace

Packer::Packer(const ir::Kernel& kernel, ir::ValueId dot, int side, const Microkernels& micro)
    : kernel_(&kernel), micro_(&micro), input_(kernel, dot, side) {
  const ir::Instruction& source = kernel.code[input_.value];
  const DType dtype = micro.inputs[side];
  is_bare_ = source.is_plain_load() && source.dtype == dtype;
  if (side == 1 && kernel.takes_packed) {
    const ir::Stride across = kernel.accesses[source.slot].strides[last_bit(input_.across)];
    is_scattered_ = !input_.runs_along_depth && across != ir::Stride::unit;
    if (is_scattered_) return;
  }
  const bool is_matrix = std::has_single_bit(input_.across) && std::has_single_bit(input_.depth);
  if (is_bare_ && micro.group == 1 && (side == 0 || (is_matrix && input_.runs_along_depth))) return;

  const std::vector<int> axes = input_.runs_along_depth ? axes_of({input_.across, input_.depth})
                                                        : axes_of({input_.depth, input_.across});
  prologue_.emplace(kernel, axes);
  prologue_->store(0, axes, prologue_->copy(input_.value), dtype);
  prologue_->options.overruns = true;
}

/// An odd number of cache lines, so that the lines of a tile do not share cache sets.
std::int64_t Packer::padded(std::int64_t across) const {
  const std::int64_t line = 64 / micro_->element_bytes;
  return round_up(across, line) | line;
}

std::int64_t Packer::scratch_bytes(std::int64_t across, std::int64_t depth) const {
  if (micro_->group > 1) ++depth;  // For zipping.
  const std::int64_t elements = ((round_up(across, micro_->panel_width) + max_overrun) * depth) + max_overrun;
  return round_up(
      std::max<std::int64_t>(elements * micro_->element_bytes, (across + depth) * sizeof(std::int64_t)), 64);
}

/// Whether it is bare, and memory holds whole groups of its terms.
bool Packer::lies_in_elements(Arguments arguments, const Box& box) const {
  if (!is_bare_ || micro_->group == 1) return is_bare_;
  const ir::Instruction& load = kernel_->code[input_.value];
  const int last = last_bit(input_.depth);
  const auto stride = [&](int axis) { return arguments[kernel_->stride_argument(load.slot, axis)]; };
  const auto is_whole = [&](int axis) {
    return (axis == last ? box.extents[axis] : stride(axis)) % micro_->group == 0;
  };
  return stride(last) == 1 && std::ranges::all_of(axes_of({input_.across, input_.depth}), is_whole) &&
         base_at(*kernel_, arguments, load, box) % micro_->element_bytes == 0;
}

/// If the axes on either side of the box run on as one.
std::optional<Matrix> Packer::as_it_lies(Arguments arguments, const Box& box) const {
  if (!lies_in_elements(arguments, box)) return std::nullopt;
  const ir::Instruction& load = kernel_->code[input_.value];
  bool is_even = true;
  const auto stride_of = [&](ir::AxisMask axes) {
    const auto stride = [&](int axis) {
      return static_cast<std::int64_t>(arguments[kernel_->stride_argument(load.slot, axis)]);
    };
    const int last = last_bit(axes);
    for (int axis = std::countr_zero(axes); axis < last; ++axis) {
      is_even &=
          box.extents[axis] == 1 || stride(axis) == stride(last) * box.points(axes & ~low_bits(axis + 1));
    }
    return stride(last);
  };
  const Matrix matrix = {reinterpret_cast<const std::byte*>(base_at(*kernel_, arguments, load, box)),
                         stride_of(input_.across) / micro_->group, stride_of(input_.depth)};
  return is_even ? std::optional(matrix) : std::nullopt;
}

/// Runs the prologue, in the direction that the input runs. If that is across, its lines lie `pitch` apart.
Matrix Packer::evaluate(Arguments arguments, const Box& box, std::byte* tile, std::int64_t pitch) const {
  const std::int64_t group = micro_->group;
  const std::int64_t terms = box.points(input_.depth);
  const std::int64_t depth = micro_->elements(terms);
  const std::int64_t bytes = micro_->term_bytes();
  const bool zips = group > 1 && !input_.runs_along_depth;
  std::byte* const lines = zips ? tile + (pitch * micro_->element_bytes) : tile;
  Tile to = {lines};
  box.lay_out(input_.across, input_.runs_along_depth ? depth * group : 1, to.strides);
  box.lay_out(input_.depth, input_.runs_along_depth ? 1 : pitch, to.strides);
  prologue_.value().run(arguments, box, {to});

  const std::int64_t missing = (depth * group) - terms;
  if (zips) {
    std::memset(lines + (terms * pitch * bytes), 0, missing * pitch * bytes);
    micro_->zip(lines, tile, pitch, depth);
  } else if (missing > 0) {
    for (std::int64_t line = 0; line < box.points(input_.across); ++line) {
      std::memset(lines + (((line * depth * group) + terms) * bytes), 0, missing * bytes);
    }
  }
  return input_.runs_along_depth ? Matrix{tile, depth, 1} : Matrix{tile, 1, pitch};
}

Matrix Packer::listed(Arguments arguments, const Box& box, std::byte* scratch) const {
  const ir::Instruction& load = kernel_->code[input_.value];
  auto* const offsets = reinterpret_cast<std::int64_t*>(scratch);
  std::int64_t* const depth_offsets = offsets + box.points(input_.across);
  list_offsets(*kernel_, arguments, load.slot, box, input_.across, offsets);
  list_offsets(*kernel_, arguments, load.slot, box, input_.depth, depth_offsets);
  if (const int group = micro_->group; group > 1) {
    for (std::int64_t& offset : std::span(offsets, depth_offsets)) offset /= group;
    const std::int64_t depth = micro_->elements(box.points(input_.depth));
    for (std::int64_t step = 0; step < depth; ++step)
      depth_offsets[step] = depth_offsets[step * group] / group;
  }
  return {.data = reinterpret_cast<const std::byte*>(base_at(*kernel_, arguments, load, box)),
          .offsets = offsets,
          .depth_offsets = depth_offsets};
}

Matrix Packer::left(Arguments arguments, const Box& box, std::byte* scratch) const {
  const std::int64_t bytes = micro_->element_bytes;
  const std::int64_t rows = box.points(input_.across);
  if (!lies_in_elements(arguments, box)) return evaluate(arguments, box, scratch, padded(rows));
  const std::optional<Matrix> matrix = as_it_lies(arguments, box);
  if (!matrix) return listed(arguments, box, scratch);
  if (matrix->stride != 1 || matrix->depth_stride * bytes % aliasing_bytes != 0) return *matrix;
  for (std::int64_t step = 0; step < micro_->elements(box.points(input_.depth)); ++step) {
    std::memcpy(scratch + (step * padded(rows) * bytes), matrix->from(0, step, bytes).data, rows * bytes);
  }
  return {scratch, 1, padded(rows)};
}

void Packer::right(Arguments arguments, const Box& box, std::int64_t rows, std::span<Panel> panels,
                   std::byte* packed, std::byte* staging) const {
  const std::int64_t bytes = micro_->element_bytes;
  const std::int64_t columns = box.points(input_.across);
  const std::int64_t depth = micro_->elements(box.points(input_.depth));
  std::optional<Matrix> whole = as_it_lies(arguments, box);
  // A panel of several axes is no box, so the prologue does all panels at once, side by side.
  const bool is_whole = !std::has_single_bit(input_.across) && (!whole || !input_.runs_along_depth);
  if (is_whole) whole = evaluate(arguments, box, input_.runs_along_depth ? staging : packed, padded(columns));

  for (std::int64_t column = 0; column < columns; column += micro_->panel_width) {
    const std::int64_t width = std::min<std::int64_t>(micro_->panel_width, columns - column);
    const std::int64_t pitch = round_up(width, micro_->lanes);
    const Matrix part = whole ? whole->from(column, 0, bytes) : Matrix();
    std::byte* own = packed + (column * depth * bytes);
    std::int64_t depth_stride = pitch;
    if (is_whole && !input_.runs_along_depth) {
      own = packed + (column * bytes);
      depth_stride = part.depth_stride;
    } else if (!is_whole && part.stride == 1 && width == pitch &&
               (rows <= max_rows_unpacked || part.depth_stride == pitch ||
                std::abs(part.depth_stride) * depth * bytes <= max_bytes_unpacked)) {
      panels[column / micro_->panel_width] = {part.data, part.depth_stride};
      continue;
    } else {
      const Box own_box = box.narrowed(last_bit(input_.across), column, width);
      if (input_.runs_along_depth) {
        const Matrix source = whole ? part : evaluate(arguments, own_box, staging, 0);
        micro_->transpose(source.data, source.stride, own, pitch, width, depth);
      } else {
        evaluate(arguments, own_box, own, pitch);
      }
    }
    // Whatever was in the unused lanes might be subnormal, and slow.
    for (std::int64_t step = 0; width != pitch && step < depth; ++step) {
      std::memset(own + (((step * depth_stride) + width) * bytes), 0, (pitch - width) * bytes);
    }
    panels[column / micro_->panel_width] = {own, depth_stride};
  }
}

}  // namespace frit::devices::cpu
