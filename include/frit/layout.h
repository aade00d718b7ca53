#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include <frit/error.h>
#include <frit/export.h>

namespace frit {

inline constexpr int max_rank = 8;

namespace detail {

/// Text is none, and nor are truth values.
template <class Range, class Value = std::ranges::range_value_t<Range>>
concept IntegerRange =
    std::is_integral_v<Value> && !std::is_same_v<Value, char> && !std::is_same_v<Value, bool>;

}  // namespace detail

/// Up to `max_rank` sizes, strides or axes, held inline, from any range of integers. One more throws
/// `InvalidArgument`.
class Dims {
 public:
  constexpr Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  template <detail::IntegerRange Range>
    requires(!std::is_same_v<std::remove_cvref_t<Range>, Dims>)
  Dims(Range&& values) {
    for (const auto value : std::forward<Range>(values)) push_back(static_cast<std::int64_t>(value));
  }

  static Dims filled(int count, std::int64_t value) {
    Dims dims;
    for (int i = 0; i < count; ++i) dims.push_back(value);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t& operator[](int i) { return values_[i]; }
  std::int64_t operator[](int i) const { return values_[i]; }
  std::int64_t back() const { return values_[size_ - 1]; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return begin() + size_; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return begin() + size_; }

  void push_back(std::int64_t value) {
    if (size_ == max_rank) throw InvalidArgument("a tensor cannot have more than 8 axes");
    values_[size_++] = value;
  }
  void insert(int position, std::int64_t value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(int position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    --size_;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    bool equal = a.size_ == b.size_;
    for (int i = 0; equal && i < a.size_; ++i) equal = a[i] == b[i];
    return equal;
  }

 private:
  std::array<std::int64_t, max_rank> values_{};
  int size_ = 0;
};

/// Formats as `[2,3]`.
FRIT_API std::string to_string(const Dims& dims);

/// Where a view's elements lie in its storage, counted in elements: index `i` is at
/// `offset + sum(i[k] * strides[k])`. Strides may be zero or negative.
struct FRIT_API Layout {
  Dims sizes;
  Dims strides;
  std::int64_t offset = 0;

  /// Row-major order from the start of the storage. Throws if a size is negative or their product overflows.
  static Layout contiguous(const Dims& sizes);

  int rank() const { return sizes.size(); }
  std::int64_t element_count() const {
    std::int64_t count = 1;
    for (const std::int64_t size : sizes) count *= size;
    return count;
  }
  /// True if the elements are adjacent and in row-major order, at any offset.
  bool is_contiguous() const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

}  // namespace frit
