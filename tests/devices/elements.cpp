#include "tests/devices/elements.h"

#include <cmath>
#include <cstring>
#include <limits>

#include <fmt/core.h>

namespace frit::test {
namespace {

ir::Word top_bit(DType dtype) { return ir::Word{1} << ((8 * size_of(dtype)) - 1); }

bool is_nan(ir::Word word, DType dtype) { return std::isnan(ir::decode(word, dtype).as<double>()); }

bool is_within(ir::Word a, ir::Word b, DType dtype, int steps) {
  if (is_nan(a, dtype) || is_nan(b, dtype)) return is_nan(a, dtype) && is_nan(b, dtype);
  return ((a ^ b) & top_bit(dtype)) == 0 && std::cmp_less_equal(std::max(a, b) - std::min(a, b), steps);
}

}  // namespace

Words encode_all(std::span<const Scalar> values, DType dtype) {
  Words words;
  for (const Scalar value : values) words.push_back(ir::encode(value, dtype));
  return words;
}

Tensor upload_words(const Words& words, DType dtype, std::int64_t stride) {
  const std::int64_t count = std::ssize(words);
  const std::int64_t offset = stride < 0 ? (1 - count) * stride : 0;
  std::vector<std::byte> bytes(count * std::abs(stride) * size_of(dtype));
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(&bytes[(offset + (i * stride)) * size_of(dtype)], &words[i], size_of(dtype));
  }
  return {client().upload(bytes), dtype, {.sizes = {count}, .strides = {stride}, .offset = offset}};
}

Words read_words(const Tensor& tensor) {
  const HostData data = tensor.read();
  const std::size_t size = size_of(data.dtype);
  Words words(data.bytes.size() / size);
  for (std::size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], &data.bytes[i * size], size);
  return words;
}

Tensor run_op(OpCode code, Operand a, Operand b, Operand c) {
  return client().register_op(Stream::current(), {.code = code, .inputs = {a, b, c}});
}

Tensor run_cast(Operand a, DType dtype) {
  return client().register_op(Stream::current(), {.code = OpCode::cast, .inputs = {a}, .dtype = dtype});
}

Words edge_words(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  const ir::Word sign = top_bit(dtype);
  if (is_integer(dtype)) {
    const int width = 8 * size_of(dtype);
    return encode_all(
        {{0, 1, 2, 3, 7, -1, -2, -3, -7, width - 1, width, width + 1, sign - 1, sign, sign + 1}}, dtype);
  }
  const ir::Word infinity = ir::encode(std::numeric_limits<double>::infinity(), dtype);
  const ir::Word smallest_normal = infinity & -infinity;
  const ir::Word one = ir::encode(1, dtype);
  Words words = encode_all({{0, 0.5, 1, 2, 2.5, 3, 255.5, 0x1p31}}, dtype);
  words.insert(words.end(), {1, smallest_normal, one - 1, one + 1, infinity - 1, infinity, sign - 1});
  for (const ir::Word magnitude : Words(words)) words.push_back(magnitude | sign);
  return words;
}

Words random_words(DType dtype, int count, std::mt19937_64& random) {
  std::uniform_real_distribution<double> everyday(-8, 8);
  Words words;
  for (int i = 0; i < count; ++i) {
    if (dtype == DType::boolean) {
      words.push_back(random() % 2);
    } else if (i % 2 == 0) {
      words.push_back(random() & ((2 * top_bit(dtype)) - 1));
    } else {
      words.push_back(ir::encode(everyday(random), dtype));
    }
  }
  return words;
}

std::string describe(ir::Word word, DType dtype) {
  return fmt::format("{} ({:#x})", ir::decode(word, dtype).as<double>(), word);
}

std::string first_difference(const Words& actual, const Words& expected, DType dtype, int steps) {
  if (actual.size() != expected.size()) {
    return fmt::format("{} elements, not {}", actual.size(), expected.size());
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (is_within(actual[i], expected[i], dtype, steps)) continue;
    return fmt::format("element {} is {}, not {}", i, describe(actual[i], dtype),
                       describe(expected[i], dtype));
  }
  return "";
}

void check_elements(const Tensor& actual, const std::vector<Scalar>& expected) {
  const DType dtype = actual.dtype();
  const std::string difference = first_difference(read_words(actual), encode_all(expected, dtype), dtype);
  CAPTURE(name_of(dtype), difference);
  CHECK(difference.empty());
}

}  // namespace frit::test
