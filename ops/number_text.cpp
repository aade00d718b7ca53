#include "ops/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include <fmt/format.h>

#include "ir/bits.h"

namespace frit::ops {
namespace {

/// A finite float's text, in the parts that line up.
struct Digits {
  /// From `-12.50` or `1.250e-07`.
  explicit Digits(std::string_view text) {
    const std::size_t mark = std::min(text.find('e'), text.size());
    const std::size_t point = std::min(text.find('.'), mark);
    whole = text.substr(0, point);
    if (point < mark) fraction = text.substr(point + 1, mark - point - 1);
    fraction.erase(fraction.find_last_not_of('0') + 1);
    if (mark < text.size()) exponent = std::stoi(std::string(text.substr(mark + 1)));
  }

  std::string whole;
  std::string fraction;
  int exponent = 0;
};

/// In scientific notation, with the fewest digits that the dtype reads back as the same number.
Digits shortest(double value, DType dtype) {
  for (int digits = 0;; ++digits) {
    const std::string text = fmt::format("{:.{}e}", value, digits);
    double read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    if (ir::encode(read, dtype) == ir::encode(value, dtype)) return Digits(text);
  }
}

Digits scientific(double value, DType dtype, int precision) {
  const int digits = std::min<int>(std::ssize(shortest(value, dtype).fraction), precision);
  return Digits(fmt::format("{:.{}e}", value, digits));
}

Digits positional(double value, DType dtype, int precision) {
  const Digits needed = shortest(value, dtype);
  const int digits = std::clamp<int>(std::ssize(needed.fraction) - needed.exponent, 0, precision);
  return Digits(fmt::format("{:.{}f}", value, digits));
}

/// From here on, a dtype's digits no longer reach the point.
double positional_limit(DType dtype, double of_f64) {
  if (dtype == DType::f64) return of_f64;
  return dtype == DType::f32 ? 1e6 : 1e3;
}

bool needs_exponents(std::span<const Scalar> values, DType dtype) {
  double least = INFINITY;
  double most = 0;
  for (const Scalar value : values) {
    const double magnitude = std::abs(value.as<double>());
    if (magnitude == 0 || !std::isfinite(magnitude)) continue;
    least = std::min(least, magnitude);
    most = std::max(most, magnitude);
  }
  const auto rounded = [&](double value) { return ir::decode(ir::encode(value, dtype), dtype).as<double>(); };
  return most >= positional_limit(dtype, 1e8) || least < rounded(1e-4) || rounded(most / least) > 1e3;
}

std::string non_finite_text(double value) { return std::isnan(value) ? "nan" : fmt::format("{}", value); }

std::vector<std::string> float_texts(std::span<const Scalar> values, DType dtype, int precision) {
  const bool has_exponents = needs_exponents(values, dtype);
  const auto digits_of = [&](double value) {
    return has_exponents ? scientific(value, dtype, precision) : positional(value, dtype, precision);
  };
  std::size_t fraction_width = 0;
  int exponent_width = 2;
  for (const Scalar value : values) {
    if (!std::isfinite(value.as<double>())) continue;
    const Digits digits = digits_of(value.as<double>());
    fraction_width = std::max(fraction_width, digits.fraction.size());
    if (std::abs(digits.exponent) >= 100) exponent_width = 3;
  }
  const auto text_of = [&](double value) {
    if (!std::isfinite(value)) return non_finite_text(value);
    const Digits digits =
        has_exponents ? Digits(fmt::format("{:.{}e}", value, fraction_width)) : digits_of(value);
    if (!has_exponents) return fmt::format("{}.{:<{}}", digits.whole, digits.fraction, fraction_width);
    return fmt::format("{}.{:0<{}}e{:+0{}}", digits.whole, digits.fraction, fraction_width, digits.exponent,
                       exponent_width + 1);
  };
  std::vector<std::string> texts;
  for (const Scalar value : values) texts.push_back(text_of(value.as<double>()));
  return texts;
}

std::string exact_text(Scalar value) {
  if (value.dtype() == DType::boolean) return value.as<bool>() ? "True" : "False";
  return value.dtype() == DType::i64 ? fmt::to_string(value.as<std::int64_t>())
                                     : fmt::to_string(value.bits());
}

}  // namespace

std::vector<std::string> column_texts(std::span<const Scalar> values, DType dtype, int precision) {
  std::vector<std::string> texts;
  if (is_float(dtype)) {
    texts = float_texts(values, dtype, precision);
  } else {
    std::ranges::transform(values, std::back_inserter(texts), exact_text);
  }
  std::size_t width = dtype == DType::boolean ? std::string_view("False").size() : 0;
  for (const std::string& text : texts) width = std::max(width, text.size());
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

std::string lone_text(Scalar value, DType dtype) {
  constexpr int all_digits = 32;
  if (!is_float(dtype)) return exact_text(value);
  const auto real = value.as<double>();
  if (!std::isfinite(real)) return non_finite_text(real);
  if (real == 0 || (std::abs(real) >= 1e-4 && std::abs(real) < positional_limit(dtype, 1e16))) {
    const Digits digits = positional(real, dtype, all_digits);
    return fmt::format("{}.{:0<1}", digits.whole, digits.fraction);
  }
  const Digits digits = shortest(real, dtype);
  return fmt::format("{}{}{}e{:+03}", digits.whole, digits.fraction.empty() ? "" : ".", digits.fraction,
                     digits.exponent);
}

}  // namespace frit::ops
