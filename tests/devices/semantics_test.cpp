// The rules of docs/numerics.md as literal values, which hold the kernels and the reference interpreter
// alike.

#include <cstdint>
#include <limits>

#include "ir/op_table.h"
#include "tests/devices/elements.h"

namespace frit::test {
namespace {

using enum DType;
using enum OpCode;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Runs a test case once with kernels and once with the interpreter.
ExecutionMode each_mode() { return GENERATE(ExecutionMode::fused, ExecutionMode::reference); }

struct BinaryRow {
  Scalar a;
  Scalar b;
  Scalar expected;
};

void check_binary(OpCode code, DType dtype, const std::vector<BinaryRow>& rows) {
  std::vector<Scalar> a;
  std::vector<Scalar> b;
  std::vector<Scalar> expected;
  for (const BinaryRow& row : rows) {
    a.push_back(row.a);
    b.push_back(row.b);
    expected.push_back(row.expected);
  }
  CAPTURE(ir::info_of(code).name);
  check_elements(run_op(code, vector_of(dtype, a), vector_of(dtype, b)), expected);
}

void check_cast(DType from, DType to, const std::vector<Scalar>& values,
                const std::vector<Scalar>& expected) {
  CAPTURE(name_of(from));
  check_elements(run_cast(vector_of(from, values), to), expected);
}

}  // namespace

TEST_CASE("signed integer ops never trap", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  for (const DType dtype : {i8, i16, i32, i64}) {
    const int width = 8 * size_of(dtype);
    const std::int64_t min = std::numeric_limits<std::int64_t>::min() >> (64 - width);
    check_binary(divide, dtype,
                 {{-7, 2, -3}, {7, -2, -3}, {5, 0, 0}, {min, 0, 0}, {min, -1, min}, {5, -1, -5}});
    check_binary(fmod, dtype, {{-7, 2, -1}, {7, -2, 1}, {5, 0, 5}, {min, -1, 0}});
    check_binary(shift_left, dtype, {{1, width - 1, min}, {1, width, 0}, {1, -1, 0}, {1, min, 0}});
    check_binary(shift_right, dtype, {{-8, 1, -4}, {-8, width, -1}, {8, width, 0}, {-8, -1, -1}, {8, -1, 0}});
    check_binary(power, dtype,
                 {{0, 0, 1},
                  {-3, 3, -27},
                  {2, width - 1, min},
                  {2, width, 0},
                  {2, -1, 0},
                  {0, -1, 0},
                  {1, -5, 1},
                  {-1, -5, -1},
                  {-1, min, 1}});
    check_elements(run_op(abs, vector_of(dtype, {min, -3})), {min, 3});
  }
}

TEST_CASE("unsigned integer ops never trap", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  for (const DType dtype : {u8, u16, u32, u64}) {
    const int width = 8 * size_of(dtype);
    const std::uint64_t max = std::numeric_limits<std::uint64_t>::max() >> (64 - width);
    check_binary(divide, dtype, {{5, 0, 0}, {5, max, 0}, {max, max, 1}, {max, 2, max / 2}, {max, 1, max}});
    check_binary(fmod, dtype, {{5, 0, 5}, {5, max, 5}, {max, 2, 1}});
    check_binary(shift_right, dtype,
                 {{max, width - 1, 1}, {max, width, 0}, {max, max, 0}, {max, (max / 2) + 1, 0}});
    check_binary(power, dtype, {{max, max, max}, {2, max, 0}, {3, 5, 243}});
  }
}

TEST_CASE("minimum and maximum keep NaN and order the zeros", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  for (const DType dtype : {bf16, f32, f64}) {
    check_binary(minimum, dtype,
                 {{nan, 1, nan}, {-inf, nan, nan}, {0.0, -0.0, -0.0}, {-0.0, 0.0, -0.0}, {-1, 2, -1}});
    check_binary(maximum, dtype,
                 {{nan, 1, nan}, {inf, nan, nan}, {0.0, -0.0, 0.0}, {-0.0, 0.0, 0.0}, {-1, -2, -1}});
  }
}

TEST_CASE("rounding and sign keep the sign of zero", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  const Tensor x = vector_of(f32, {-0.0, -0.5, 0.5, 1.5, 2.5, -inf, nan});
  check_elements(run_op(round, x), {-0.0, -0.0, 0.0, 2, 2, -inf, nan});
  check_elements(run_op(floor, x), {-0.0, -1, 0.0, 1, 2, -inf, nan});
  check_elements(run_op(ceil, x), {-0.0, -0.0, 1, 2, 3, -inf, nan});
  check_elements(run_op(trunc, x), {-0.0, -0.0, 0.0, 1, 2, -inf, nan});
  check_elements(run_op(sign, x), {-0.0, -1, 1, 1, 1, -1, nan});
}

TEST_CASE("the float remainder is exact", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  check_binary(fmod, f32,
               {{0x1p127, 3, 2},
                {-6, 3, -0.0},
                {5.5, -2, 1.5},
                {1, 0x3p-149, 0x2p-149},
                {0x1p-149, 0x1p-149, 0},
                {1, 0, nan},
                {inf, 1, nan},
                {-2, inf, -2}});
  check_binary(fmod, f64,
               {{0x1p1023, 7, 1},
                {0x1.fffffffffffffp1023, 0x1p1023, 0x1.ffffffffffffep1022},
                {1, 0x3p-1074, 0x1p-1074}});
}

TEST_CASE("a float becomes an integer by truncating and saturating", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  const std::vector<Scalar> values = {nan, inf, -inf, -1.75, 300.5, 0x1p31, 0x1p63};
  for (const DType from : {f32, f64}) {
    check_cast(from, i8, values, {0, 127, -128, -1, 127, 127, 127});
    check_cast(from, u8, values, {0, 255, 0, 0, 255, 255, 255});
    check_cast(from, i32, values, {0, INT32_MAX, INT32_MIN, -1, 300, INT32_MAX, INT32_MAX});
    check_cast(from, i64, values, {0, INT64_MAX, INT64_MIN, -1, 300, 1LL << 31, INT64_MAX});
    check_cast(from, u64, values, {0, UINT64_MAX, 0, 0, 300, 1ULL << 31, 1ULL << 63});
  }
  check_cast(f32, boolean, {nan, -0.0, 0x1p-149}, {true, false, true});
  check_cast(i32, u8, {-1, 256, 300}, {255, 0, 44});
}

// Each value is a tie, or so near one that rounding to f32 first would make it one.
TEST_CASE("a cast to a narrower float rounds once", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  check_cast(
      f64, f16,
      {0x1.002p0, 0x1.0020000001p0, 0x1.005fffffffp0, 0x1p-25, 0x1.0000000001p-25, 65520 - 0x1p-30, 65520},
      {1, 0x1.004p0, 0x1.004p0, 0, 0x1p-24, 65504, inf});
  check_cast(f64, bf16,
             {0x1.01p0, -0x1.0100000001p0, 0x1p-134, 0x1.0000000001p-134, 0x1.feffffffffp127, 0x1.ffp127},
             {1, -0x1.02p0, 0, 0x1p-133, 0x1.fep127, inf});
  check_cast(i32, bf16, {0x40400000, 0x40400001, -0x40bfffff}, {0x1p30, 0x1.02p30, -0x1.02p30});
  check_cast(i64, bf16, {0x4040000000000000, -0x4040000000000001, 0x10100000001, INT64_MIN},
             {0x1p62, -0x1.02p62, 0x1.02p40, -0x1p63});
  check_cast(u64, bf16, {0x8080000000000001, UINT64_MAX}, {0x1.02p63, 0x1p64});
  check_cast(u64, f32, {0x8000008000000000, 0x8000008000000001}, {0x1p63, 0x1.000002p63});
  check_cast(i64, f32, {0x4000004000000001, -0x4000004000000001}, {0x1.000002p62, -0x1.000002p62});
}

// The known answers of Random123, the library of Philox's authors.
TEST_CASE("philox gives the published values", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  const Tensor index = vector_of(u64, {0, UINT64_MAX, 0x85a308d3'243f6a88});
  const Tensor counter = vector_of(u64, {0, UINT64_MAX, 0x03707344'13198a2e});
  const Tensor seed = vector_of(u64, {0, UINT64_MAX, 0x299f31d0'a4093822});
  check_elements(run_op(philox, index, counter, seed),
                 {0xe169c58d'6627e8d5, 0x41c83b0e'408f276d, 0x94fdcceb'd16cfe09});
}

TEST_CASE("fusion does no algebra that IEEE forbids", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  const Tensor x = vector_of(f32, {nan, inf, 5});
  check_elements(run_op(multiply, x, 0), {nan, nan, 0});
  check_elements(run_op(subtract, x, x), {nan, nan, 0});
  check_elements(run_op(divide, 1, run_op(add, run_op(ceil, vector_of(f32, {-0.25})), 0)), {inf});
  check_elements(run_op(subtract, run_op(add, x, 0x1p30), 0x1p30), {nan, inf, 0});
}

TEST_CASE("every op in a fused chain rounds to its dtype", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  check_elements(run_cast(run_op(add, vector_of(u8, {200}), 100), i32), {44});
  check_elements(run_cast(run_op(add, vector_of(f16, {2048, 65504}), 17), f32), {2064, inf});
  check_elements(run_op(add, run_op(add, vector_of(bf16, {256}), 1), 1), {256});
  check_elements(run_cast(run_cast(vector_of(f32, {1 + 0x1p-12}), f16), f32), {1});
  // An FMA would keep the product's last term, 2^-24.
  const Tensor x = vector_of(f32, {1 + 0x1p-12});
  check_elements(run_op(subtract, run_op(multiply, x, x), 1), {0x1p-11});
}

TEST_CASE("a scalar reaches the kernel with all of its bits", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  const Tensor ones = vector_of(f32, {1, 1});
  CHECK(read_words(run_op(multiply, ones, 1.0 / 3)) == Words(2, 0x3EAAAAAB));
  for (const double special : {nan, inf, -inf, -0.0, 0x1p-149}) {
    check_elements(run_op(multiply, ones, special), {special, special});
  }
  check_elements(run_op(add, vector_of(i64, {0}), INT64_MAX - 1), {INT64_MAX - 1});
}

TEST_CASE("a power is exact when a float can hold it", "[device][semantics]") {
  const ModeGuard mode(each_mode());
  for (const DType dtype : {f32, f64}) {
    check_binary(
        power, dtype,
        {{3, 2, 9}, {-7, 7, -823543}, {10, 7, 1e7}, {2, -149, 0x1p-149}, {81, 0.25, 3}, {0.1, 1, 0.1}});
  }
}

}  // namespace frit::test
