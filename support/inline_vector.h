#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <stdexcept>

namespace frit {

/// A vector of at most `Capacity` elements that never allocates.
template <class T, int Capacity>
class InlineVector {
 public:
  InlineVector() = default;
  InlineVector(int count, const T& value) {
    for (int i = 0; i < count; ++i) push_back(value);
  }
  InlineVector(std::initializer_list<T> values) {
    for (const T& value : values) push_back(value);
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](int i) { return values_[i]; }
  const T& operator[](int i) const { return values_[i]; }
  T& back() { return values_[size_ - 1]; }
  const T& back() const { return values_[size_ - 1]; }
  T* begin() { return values_.data(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return values_.data(); }
  const T* end() const { return begin() + size_; }

  void push_back(const T& value) {
    if (size_ == Capacity) throw std::length_error("an inline vector is full");
    values_[size_++] = value;
  }
  void insert(int position, const T& value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(int position) {
    std::move(begin() + position + 1, end(), begin() + position);
    --size_;
  }

  /// A stable sort that does not allocate, and compares in the same order on every platform.
  template <class Less>
  void sort(Less less) {
    for (int next = 1; next < size_; ++next) {
      for (int i = next; i > 0 && less(values_[i], values_[i - 1]); --i) {
        std::swap(values_[i], values_[i - 1]);
      }
    }
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<T, Capacity> values_{};
  int size_ = 0;
};

}  // namespace frit
