#include "triangle.h"

#include <algorithm>

#include "support.h"

// A lower triangle is a trapezoid, whose rows each have one element more, above a rectangle of whole rows. So
// an element's row follows from its number, by a square root or by a quotient.

namespace torch_frit::ops {
namespace {

/// Up to here, f64 holds the squares below, and no root rounds up to a whole number.
constexpr std::int64_t max_side = 1 << 24;

Tensors coordinates(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, bool is_backwards,
                    Device device) {
  const std::int64_t top = std::max<std::int64_t>(-diagonal, 0);
  const std::int64_t shortest = std::min(std::max<std::int64_t>(diagonal + 1, 1), columns);
  const std::int64_t height = std::min(rows - top, columns - shortest);
  const std::int64_t in_trapezoid = (height * shortest) + (height * (height - 1) / 2);
  const std::int64_t count = in_trapezoid + ((rows - top - height) * columns);

  const Tensor forwards = arange(count, DType::f64, device);
  const Tensor numbers = is_backwards ? (count - 1) - forwards : forwards;
  const double half_base = static_cast<double>(shortest) - 0.5;
  const Tensor sloping = floor(sqrt((2 * numbers) + (half_base * half_base)) - half_base);
  const Tensor rest = numbers - in_trapezoid;
  const Tensor whole = floor((rest + 0.5) * (1 / static_cast<double>(columns)));
  const Tensor row = where(rest < 0, sloping, whole + height) + top;
  const Tensor column =
      where(rest < 0, numbers - (sloping * ((sloping * 0.5) + half_base)), rest - (whole * columns));
  return {cast(is_backwards ? (rows - 1) - row : row, DType::i64),
          cast(is_backwards ? (columns - 1) - column : column, DType::i64)};
}

std::int64_t within_matrix(std::int64_t diagonal, std::int64_t rows, std::int64_t columns) {
  require(std::min(rows, columns) >= 0 && std::max(rows, columns) <= max_side,
          "a side is negative, or too long");
  return std::clamp(diagonal, -rows, columns);
}

}  // namespace

Tensors lower_triangle(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, Device device) {
  return coordinates(rows, columns, within_matrix(diagonal, rows, columns), false, device);
}

// Half a turn makes it a lower one.
Tensors upper_triangle(std::int64_t rows, std::int64_t columns, std::int64_t diagonal, Device device) {
  const std::int64_t turned = within_matrix(diagonal, rows, columns) + rows;
  return coordinates(rows, columns, columns - turned, true, device);
}

}  // namespace torch_frit::ops
