#include <cstring>

#include <frit/indexing.h>
#include <frit/printing.h>
#include <frit/views.h>

#include "ir/bits.h"
#include "ops/number_text.h"
#include "ops/primitives.h"
#include "support/arithmetic.h"

namespace frit {
namespace {

std::vector<Scalar> elements_of(const Tensor& tensor) {
  const HostData data = tensor.read();
  std::vector<Scalar> elements;
  for (std::size_t offset = 0; offset < data.bytes.size(); offset += size_of(data.dtype)) {
    ir::Word bits = 0;
    std::memcpy(&bits, &data.bytes[offset], size_of(data.dtype));
    elements.push_back(ir::decode(bits, data.dtype));
  }
  return elements;
}

/// Puts the texts of an array's elements into brackets and lines.
class Brackets {
 public:
  /// The axes in `gaps` have lost their middle.
  Brackets(const Dims& shape, std::uint32_t gaps, std::vector<std::string> texts, int line_width)
      : shape_(shape), gaps_(gaps), texts_(std::move(texts)), line_width_(line_width) {
    write(0);
  }

  std::string take() { return std::move(output_); }

 private:
  void write(int axis) {
    output_ += '[';
    for (std::int64_t i = 0; i < shape_[axis]; ++i) {
      const bool follows_gap = has_bit(gaps_, axis) && i == shape_[axis] / 2;
      if (axis + 1 == shape_.size()) {
        if (follows_gap) write_next_word("...");
        if (i == 0) {
          output_ += texts_[next_++];
        } else {
          write_next_word(texts_[next_++]);
        }
        continue;
      }
      const std::string separator = std::string(shape_.size() - axis - 1, '\n') + std::string(axis + 1, ' ');
      if (follows_gap) output_ += separator + "...";
      if (i > 0) output_ += separator;
      write(axis + 1);
    }
    output_ += ']';
  }

  // Each line leaves room for all the closing brackets.
  void write_next_word(std::string_view word) {
    const auto column = static_cast<std::int64_t>(output_.size() - (output_.rfind('\n') + 1));
    if (column + 1 + std::ssize(word) + shape_.size() > line_width_) {
      output_.erase(output_.find_last_not_of(' ') + 1);
      output_ += '\n' + std::string(shape_.size() - 1, ' ');
    }
    (output_ += ' ') += word;
  }

  Dims shape_;
  std::uint32_t gaps_;
  std::vector<std::string> texts_;
  int line_width_;
  std::size_t next_ = 0;
  std::string output_;
};

}  // namespace

std::string format_values(const Tensor& tensor, const PrintOptions& options) {
  if (options.precision < 0 || options.edge_items < 1) {
    fail("format_values: it cannot show {} digits and {} edge items", options.precision, options.edge_items);
  }
  if (!tensor.defined()) return to_string(tensor);
  if (tensor.element_count() == 0) return "[]";
  if (tensor.rank() == 0) return ops::lone_text(elements_of(tensor)[0], tensor.dtype());
  Tensor shown = tensor;
  std::uint32_t gaps = 0;
  for (int axis = 0; tensor.element_count() > options.threshold && axis < tensor.rank(); ++axis) {
    const std::int64_t edge = options.edge_items;
    if (tensor.size(axis) - edge <= edge) continue;
    shown = concatenate({slice(shown, axis, 0, edge), slice(shown, axis, -edge)}, axis);
    gaps |= 1U << axis;
  }
  return Brackets(shown.shape(), gaps,
                  ops::column_texts(elements_of(shown), shown.dtype(), options.precision), options.line_width)
      .take();
}

}  // namespace frit
