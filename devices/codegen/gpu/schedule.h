#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "devices/codegen/gpu/dialect.h"
#include "devices/codegen/gpu/parameters.h"
#include "ir/target.h"

namespace frit::codegen::gpu {

class Locator;

/// How a kernel runs on a GPU: its code, and the shape and parameters of its launches. Both follow from the
/// kernel and the dialect alone, so a schedule can launch code that another process generated.
class Schedule {
 public:
  static std::unique_ptr<Schedule> of(const ir::Kernel& kernel, const Dialect& dialect);

  virtual ~Schedule() = default;
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  const ir::Kernel& kernel() const { return kernel_; }
  int entry_count() const { return static_cast<int>(entries_.size()); }
  std::string entry_name(int entry) const;
  /// The shared memory that each launch of the entry point has to ask for.
  int shared_bytes(int entry) const { return tiling(entry).shared_bytes; }

  /// Defines every entry point.
  void generate(Builder& builder) const;

  /// Picks the entry point and the shape of a launch, and replaces `parameters` with what it takes. For a
  /// kernel with parts, that is the first block of each, and then the parameters of each.
  Geometry prepare(std::span<const ir::Word> arguments, std::vector<ir::Word>& parameters) const;

 protected:
  Schedule(ir::Kernel kernel, const Dialect& dialect) : kernel_(std::move(kernel)), dialect_(dialect) {}

  const Dialect& dialect() const { return dialect_; }
  void add_entry(const Tiling& tiling) { entries_.emplace_back(kernel_, tiling); }
  const Tiling& tiling(int entry = 0) const { return entries_[entry].tiling(); }

  /// What one thread does.
  virtual void emit(Locator& locator, int entry) const = 0;
  virtual Geometry shape_launch(std::span<const ir::Word> arguments) const = 0;

 private:
  int word_count(int entry) const;
  Locator locate_part(Builder& builder, int entry, Pointer words) const;

  ir::Kernel kernel_;
  const Dialect& dialect_;
  std::vector<Signature> entries_;
};

struct Grid {
  std::uint32_t width;
  std::uint32_t height;
};

/// Blocks that do not fit in one line continue on the next. Throws `DeviceError` if they do not fit at all.
Grid fold_into_grid(std::int64_t blocks, std::int64_t max_width, std::int64_t max_height);

/// The plans that suit these schedules, on a device of that many multiprocessors.
ir::Target target_for(const Dialect& dialect, int compute_units);

}  // namespace frit::codegen::gpu
