#pragma once

#include <fmt/format.h>
#include <frit/printing.h>

// For programs that use fmt: `fmt::print("{} on {}\n", tensor, tensor.device())`. Frit's other headers do not
// need that library, so `frit.h` leaves this one out.

/// `{}`, or `{:.3}` for at most three digits after the point.
template <>
struct fmt::formatter<frit::Tensor> {
  constexpr auto parse(format_parse_context& context) {
    const auto* next = context.begin();
    if (next == context.end() || *next != '.') return next;
    options.precision = 0;
    for (++next; next != context.end() && *next >= '0' && *next <= '9' && options.precision < 100; ++next) {
      options.precision = (10 * options.precision) + (*next - '0');
    }
    return next;
  }
  auto format(const frit::Tensor& tensor, format_context& context) const {
    return fmt::format_to(context.out(), "{}", frit::format_values(tensor, options));
  }

  frit::PrintOptions options;
};

template <>
struct fmt::formatter<frit::DType> : formatter<string_view> {
  auto format(frit::DType dtype, format_context& context) const {
    return formatter<string_view>::format(name_of(dtype), context);
  }
};

template <>
struct fmt::formatter<frit::Device> : formatter<string_view> {
  auto format(frit::Device device, format_context& context) const {
    return formatter<string_view>::format(frit::to_string(device), context);
  }
};

template <>
struct fmt::formatter<frit::Dims> : formatter<string_view> {
  auto format(const frit::Dims& dims, format_context& context) const {
    return formatter<string_view>::format(frit::to_string(dims), context);
  }
};
