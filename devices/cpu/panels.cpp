#include "devices/cpu/panels.h"

#include <cstring>

#include "devices/cpu/memory.h"
#include "devices/cpu/tile_kernel.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

/// The most lines that are turned at once, which then fill half of the nearest cache.
constexpr std::int64_t max_turned_lines = 64;
constexpr std::int64_t min_task_bytes = 64 << 10;

}  // namespace

Panels::Panels(const ir::Kernel& kernel, const ir::Instruction& dot, const Microkernels& micro,
               Arguments arguments)
    : kernel_(kernel), dot_(dot), micro_(micro), arguments_(arguments) {
  for (std::int64_t run = 0; run < runs_.count(); ++run) depth_ += micro.elements(terms_of(run));
}

std::int64_t Panels::stride(int axis) const {
  return static_cast<std::int64_t>(
      arguments_[kernel_.stride_argument(kernel_.code[dot_.inputs[1]].slot, axis)]);
}

std::vector<Panels::Line> Panels::lines_in_memory_order() const {
  Extents steps{};
  whole_.lay_out(dot_.folded, 1, steps);
  std::vector<int> axes = axes_of({dot_.folded});
  std::ranges::sort(axes, {}, [&](int axis) { return std::abs(stride(axis)); });

  std::vector<Line> lines(whole_.points(dot_.folded));
  std::int64_t known = 1;
  for (const int axis : axes) {
    const std::int64_t extent = whole_.extents[axis];
    // The first lines are copied last, since they are overwritten.
    for (std::int64_t place = extent - 1; place >= 0; --place) {
      const std::int64_t index = stride(axis) < 0 ? extent - 1 - place : place;
      const Line step = {index * stride(axis), index * steps[axis]};
      for (std::int64_t i = 0; i < known; ++i) {
        lines[(place * known) + i] = {lines[i].offset + step.offset, lines[i].depth + step.depth};
      }
    }
    known *= extent;
  }
  if (micro_.group == 1) return lines;

  std::vector<std::int64_t> places;
  for (std::int64_t run = 0, place = 0; run < runs_.count(); ++run) {
    for (std::int64_t term = terms_of(run); term > 0; --term) places.push_back(place++);
    place = round_up(place, micro_.group);
  }
  for (Line& line : lines) line.depth = places[line.depth];
  return lines;
}

// Lines that lie near each other are turned together, with whatever lies between them, and then dealt out.
// That serves a transposed matrix, and the taps of a convolution's weights in any order or with any step.
void Panels::pack_panel(std::byte* packed, std::int64_t column, std::span<const Line> lines) const {
  const std::int64_t bytes = micro_.term_bytes();
  const std::int64_t across = stride(last_bit(dot_.columns));
  const std::int64_t width = width_at(column);
  const std::int64_t pitch = pitch_at(column);
  const auto* source =
      reinterpret_cast<const std::byte*>(base_at(kernel_, arguments_, kernel_.code[dot_.inputs[1]], {})) +
      (column * across * bytes);
  std::byte* const panel = packed + (column * depth_ * micro_.element_bytes);
  const bool zips = micro_.group > 1;
  const std::int64_t unzipped_bytes = zips ? depth_ * pitch * micro_.element_bytes : 0;
  std::byte* const scratch = thread_scratch(unzipped_bytes + (max_turned_lines * pitch * bytes));
  std::byte* const turned = scratch + unzipped_bytes;
  std::byte* const dealt = zips ? scratch : panel;
  if (std::ssize(lines) != depth_ * micro_.group) std::memset(dealt, 0, unzipped_bytes);
  // Whatever was in the unused lanes might be subnormal, and slow.
  if (width != pitch) std::memset(turned, 0, max_turned_lines * pitch * bytes);

  const std::int64_t reach = std::min(std::abs(across), max_turned_lines);
  while (!lines.empty()) {
    const std::int64_t first = lines.front().offset;
    std::size_t count = 1;
    while (count < lines.size() && lines[count].offset > lines[count - 1].offset &&
           lines[count].offset - first < reach) {
      ++count;
    }
    if (across == 1) {
      std::memcpy(turned, source + (first * bytes), width * bytes);
    } else {
      micro_.transpose_terms(source + (first * bytes), across, turned, pitch, width,
                             lines[count - 1].offset - first + 1);
    }
    for (const Line& line : lines.first(count)) {
      std::memcpy(dealt + (line.depth * pitch * bytes), turned + ((line.offset - first) * pitch * bytes),
                  pitch * bytes);
    }
    lines = lines.subspan(count);
  }
  if (zips) micro_.zip(dealt, panel, pitch, depth_);
}

void Panels::pack(std::byte* packed, int threads) const {
  const std::vector<Line> lines = lines_in_memory_order();
  const std::int64_t panels = ceil_divide(columns_, micro_.panel_width);
  const std::int64_t tasks = threads == 1 ? 1 : std::clamp<std::int64_t>(bytes() / min_task_bytes, 1, panels);
  parallel_for(tasks, [&](std::int64_t task) {
    for (std::int64_t panel = task * panels / tasks; panel < (task + 1) * panels / tasks; ++panel) {
      pack_panel(packed, panel * micro_.panel_width, lines);
    }
  });
}

PackedMatrix::PackedMatrix(const Panels& panels, int threads) : data_(panels.given()) {
  if (data_ != nullptr) return;
  // glibc does not hand an aligned block out again for the same request, so those would pile up.
  constexpr std::size_t cache_line = 64;
  std::size_t room = panels.bytes() + cache_line;
  own_ = std::make_unique_for_overwrite<std::byte[]>(room);  // NOLINT(modernize-avoid-c-arrays)
  void* start = own_.get();
  panels.pack(static_cast<std::byte*>(std::align(cache_line, panels.bytes(), start, room)), threads);
  data_ = static_cast<std::byte*>(start);
}

}  // namespace frit::devices::cpu
