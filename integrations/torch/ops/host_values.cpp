#include "host_values.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>

#include <frit/elementwise.h>

namespace torch_frit::ops {
namespace {

using frit::DType;

constexpr std::size_t max_copied_bytes = std::size_t{4} << 20;

template <class Integer>
void scan(const std::byte* data, const frit::Layout& view, int axis, std::int64_t position, Extremes& found) {
  if (axis == view.rank()) {
    Integer value = 0;
    std::memcpy(&value, data + (position * sizeof(Integer)), sizeof(Integer));
    found.add(static_cast<std::int64_t>(value));
    return;
  }
  const std::int64_t stride = view.strides[axis];
  const std::int64_t count = stride == 0 ? std::min<std::int64_t>(view.sizes[axis], 1) : view.sizes[axis];
  for (std::int64_t i = 0; i < count; ++i)
    scan<Integer>(data, view, axis + 1, position + (i * stride), found);
}

Extremes scan(std::span<const std::byte> bytes, DType dtype, const frit::Layout& view) {
  Extremes found;
  const auto scan_as = [&]<class Integer>() { scan<Integer>(bytes.data(), view, 0, view.offset, found); };
  switch (dtype) {
    case DType::u8: scan_as.operator()<std::uint8_t>(); break;
    case DType::i8: scan_as.operator()<std::int8_t>(); break;
    case DType::u16: scan_as.operator()<std::uint16_t>(); break;
    case DType::i16: scan_as.operator()<std::int16_t>(); break;
    case DType::u32: scan_as.operator()<std::uint32_t>(); break;
    case DType::i32: scan_as.operator()<std::int32_t>(); break;
    default: scan_as.operator()<std::int64_t>();
  }
  return found;
}

Extremes scan(std::span<const std::byte> bytes, DType dtype) {
  return scan(bytes, dtype, frit::Layout::contiguous({std::ssize(bytes) / size_of(dtype)}));
}

}  // namespace

void Extremes::add(std::int64_t value) {
  if (count_ == values_.size() && value >= values_[1] && value <= values_[2]) return;
  if (std::ranges::find(values(), value) != values().end()) return;
  // With no room, it takes the place of the inner one on its side.
  values_[count_ < values_.size() ? count_++ : 1 + int{value > values_[2]}] = value;
  std::ranges::sort(std::span(values_).first(count_));
}

void Extremes::add(const Extremes& other) {
  for (const std::int64_t value : other.values()) add(value);
}

HostValues::HostValues(DType dtype, std::span<const std::byte> bytes) : dtype_(dtype) {
  if (bytes.size() <= max_copied_bytes) {
    copy_.assign(bytes.begin(), bytes.end());
  } else if (size_of(dtype) >= 4) {
    whole_ = scan(bytes, dtype);
  } else {
    // Most likely pixels or sound. If they do become indices, they are read then.
    whole_.add(std::numeric_limits<std::int64_t>::max());
  }
}

const Extremes& HostValues::of_whole() const {
  if (!copy_.empty()) std::call_once(scan_, [&] { whole_ = scan(copy_, dtype_); });
  return whole_;
}

Extremes HostValues::of(const frit::Tensor& view) const {
  const bool is_in_copy = view.dtype() == dtype_ && view.handle().size_bytes() == std::ssize(copy_);
  const bool is_part = view.element_count() * size_of(dtype_) < std::ssize(copy_);
  return is_in_copy && is_part ? scan(copy_, dtype_, view.layout()) : of_whole();
}

void Index::require_within(const frit::Dims& shape, int axis, const Rule& rule) const {
  if (origin == nullptr || element_count() == 0 || std::ranges::count(shape, 0) > 0) return;
  const std::int64_t size = shape[axis];
  const auto is_bad = [&](std::int64_t index) {
    return (index < (rule.counts_from_end ? -size : 0) || index >= size) && index != rule.ignored;
  };
  if (std::ranges::none_of(origin->of(*this).values(), is_bad)) return;
  const auto indices = frit::cast(*this, DType::i64).to_vector<std::int64_t>();
  if (const auto bad = std::ranges::find_if(indices, is_bad); bad != indices.end()) {
    throw BadIndex("index " + std::to_string(*bad) + " is out of range for axis " + std::to_string(axis) +
                   " of size " + std::to_string(size));
  }
}

}  // namespace torch_frit::ops
