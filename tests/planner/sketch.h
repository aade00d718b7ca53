#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <catch2/catch.hpp>

#include "fusion/plan.h"

// The planner is a pure function, so its tests need no device: they write a window down, and read the plan.

namespace frit::test {

/// A view of one of a sketch's slots.
struct View {
  int slot = 0;
  DType dtype = DType::f32;
  Layout layout;

  View transposed(int first, int second) const;
  View sliced(int axis, std::int64_t start, std::int64_t stop) const;
  View unsqueezed(int axis) const;
  /// Any other layout in the same slot.
  View restrided(const Dims& sizes, const Dims& strides) const { return {slot, dtype, {sizes, strides}}; }
};

/// A plan, with the values of its sizes for the window that it was made for.
struct Planned {
  fusion::Plan plan;
  std::vector<std::int64_t> registers;

  int launch_count() const { return static_cast<int>(plan.launches.size()); }
  const ir::Kernel& kernel(int launch = 0) const { return plan.kernels[plan.launches.at(launch).kernel]; }
  std::string code(int launch = 0) const;
  Dims extents(int launch = 0) const;
  /// Of all launches, as `rows map`.
  std::string forms() const;
  std::int64_t scratch_bytes() const { return registers[plan.arena_bytes]; }
};

/// Records ops as a stream would, but checks nothing.
class Sketch {
 public:
  using Operand = std::variant<View, double>;

  /// Holds values before the window, and after it.
  View input(const Dims& shape, DType dtype = DType::f32);
  /// Holds nothing yet, and dies unless it is kept, as every result does.
  View empty(const Dims& shape, DType dtype = DType::f32);

  /// Any elementwise op. A number takes the dtype of the last view.
  View apply(OpCode code, const std::vector<Operand>& inputs, std::optional<DType> dtype = std::nullopt);
  View iota(const Dims& shape);
  /// A reduction, which keeps its axis, or a scan.
  View fold(OpCode code, const View& x, int axis);
  View contract(const View& a, const View& b, std::uint32_t axes);
  View matmul(const View& a, const View& b);
  View softmax(const View& x);
  void assign(const View& destination, const Operand& source);

  /// The window in which those results outlive it.
  ir::Window window(const std::vector<View>& kept) const;
  Planned plan(const std::vector<View>& kept, const ir::Target& target = cpu_like()) const;

  static ir::Target cpu_like();
  static ir::Target gpu_like();

 private:
  ir::OperandRecord record_of(const Operand& operand, DType dtype);
  View record(OpCode code, const View& result, const std::vector<Operand>& inputs, std::uint32_t axes = 0);

  ir::Window window_;
};

}  // namespace frit::test
