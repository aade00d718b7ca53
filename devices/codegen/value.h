#pragma once

#include <cstdint>
#include <span>

#include <frit/dtype.h>
#include <frit/operation_ir.h>
#include <frit/scalar.h>

// Values of the generated program, with C++ operators. They let schedules and maths read as ordinary code,
// and keep LLVM's headers out of all but a few files.

namespace llvm {
class Type;
class Value;
}  // namespace llvm

namespace frit::codegen {

class Builder;

/// A scalar, or a vector of lanes. Never f16 or bf16: those are f32 in registers and u16 in memory.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, llvm::Value* raw, DType dtype) : builder_(&builder), raw_(raw), dtype_(dtype) {}

  explicit operator bool() const { return raw_ != nullptr; }
  Builder& builder() const { return *builder_; }
  llvm::Value* raw() const { return raw_; }
  DType dtype() const { return dtype_; }
  int lanes() const;

  /// A scalar constant of this value's dtype.
  Value like(Scalar number) const;

 private:
  Builder* builder_ = nullptr;
  llvm::Value* raw_ = nullptr;
  DType dtype_ = DType::f32;
};

// The operands of an operator share a dtype; a scalar is spread over the other's lanes, and a C++ number
// takes its dtype. Floats follow IEEE and are never contracted. Integers wrap, and their signedness is the
// dtype's. Integer division by zero or with overflow, and a shift by the width or more, are undefined here.
#define FRIT_VALUE_OPERATOR(op)                                          \
  Value operator op(Value a, Value b);                                   \
  inline Value operator op(Value a, Scalar b) { return a op a.like(b); } \
  inline Value operator op(Scalar a, Value b) { return b.like(a) op b; }
FRIT_VALUE_OPERATOR(+)
FRIT_VALUE_OPERATOR(-)
FRIT_VALUE_OPERATOR(*)
FRIT_VALUE_OPERATOR(/)
FRIT_VALUE_OPERATOR(%)
FRIT_VALUE_OPERATOR(&)
FRIT_VALUE_OPERATOR(|)
FRIT_VALUE_OPERATOR(^)
FRIT_VALUE_OPERATOR(<<)
FRIT_VALUE_OPERATOR(>>)
FRIT_VALUE_OPERATOR(<)
FRIT_VALUE_OPERATOR(<=)
FRIT_VALUE_OPERATOR(>)
FRIT_VALUE_OPERATOR(>=)
#undef FRIT_VALUE_OPERATOR

Value operator-(Value a);
Value operator~(Value a);

// Not `==` and `!=`, which C++20 rewrites in terms of each other. NaN is unequal to everything.
Value equal(Value a, Value b);
inline Value equal(Value a, Scalar b) { return equal(a, a.like(b)); }
Value not_equal(Value a, Value b);
inline Value not_equal(Value a, Scalar b) { return not_equal(a, a.like(b)); }

Value select(Value condition, Value if_true, Value if_false);
inline Value select(Value condition, Value a, Scalar b) { return select(condition, a, a.like(b)); }
inline Value select(Value condition, Scalar a, Value b) { return select(condition, b.like(a), b); }

/// `a < b ? a : b` and `a > b ? a : b`: with a NaN on either side, they give `b`.
inline Value lesser(Value a, Value b) { return select(a < b, a, b); }
inline Value greater(Value a, Value b) { return select(a > b, a, b); }

/// Of floats: NaN if either is NaN, and -0 is below +0. Slow unless `Instructions` has them.
Value ieee_minimum(Value a, Value b);
Value ieee_maximum(Value a, Value b);

inline Value is_nan(Value a) { return not_equal(a, a); }

// Correctly rounded float operations; but see emulation.h for a machine without FMA.
Value fma(Value a, Value b, Value c);
inline Value fma(Value a, Value b, Scalar c) { return fma(a, b, a.like(c)); }
inline Value fma(Value a, Scalar b, Value c) { return fma(a, a.like(b), c); }
inline Value fma(Value a, Scalar b, Scalar c) { return fma(a, a.like(b), a.like(c)); }
Value sqrt(Value a);
Value abs(Value a);
Value floor(Value a);
Value ceil(Value a);
Value trunc(Value a);
Value round_to_even(Value a);
Value copy_sign(Value magnitude, Value sign);
/// `a * 2^exponent`, where the exponent is a whole number of the same dtype. It may be twice as large as a
/// normal number's, but `a * 2^(exponent / 2)` must be normal.
Value ldexp(Value a, Value exponent);

/// Between f32 and the u16 bits of an f16, rounding to even.
Value f16_to_f32(Value bits);
Value f32_to_f16(Value a);
/// The nearest bf16 of a scalar, as an f32. It needs `Instructions::bf16_pair`.
Value nearest_bf16(Value a);

/// As `static_cast`: a float that the integer dtype cannot hold gives an arbitrary value.
Value convert(Value a, DType dtype);
Value bit_cast(Value a, DType dtype);

/// A scalar in every lane; a value that has that many lanes already is returned as it is.
Value splat(Value a, int lanes);
/// Lanes [first, first + count); a count of 1 gives a scalar.
Value extract(Value a, int first, int count = 1);
/// Those lanes of `a` followed by `b`.
Value shuffle(Value a, Value b, std::span<const int> lanes);
/// The vector with one lane replaced.
Value insert(Value vector, int lane, Value scalar);
/// One lane, chosen at run time.
Value extract(Value a, Value lane);
Value insert(Value vector, Value lane, Value scalar);
/// Whether any lane of a boolean is true.
Value any_lane(Value a);

/// The address of an element, or a vector of such addresses.
class Pointer {
 public:
  Pointer() = default;
  Pointer(Builder& builder, llvm::Value* raw, DType element)
      : builder_(&builder), raw_(raw), element_(element) {}

  Builder& builder() const { return *builder_; }
  llvm::Value* raw() const { return raw_; }
  DType element() const { return element_; }
  /// As a u64.
  Value address() const;
  Pointer as(DType element) const { return {*builder_, raw_, element}; }

  /// Moves by a count of elements. A vector of counts gives a vector of addresses.
  Pointer operator+(Value count) const;
  Pointer operator+(std::int64_t count) const;

  /// How a load or store is made. The defaults are always safe.
  struct Options {
    Value mask;              ///< Lanes that are false touch no memory, and load as zero.
    int alignment = 0;       ///< In bytes; 0 for the element's own.
    bool streaming = false;  ///< The data will not be used again soon.
  };

  /// Adjacent elements from one address, or one element from each of a vector of addresses.
  Value load(int lanes, const Options& options) const;
  Value load(int lanes = 1) const { return load(lanes, Options()); }
  void store(Value value, const Options& options) const;
  void store(Value value) const { store(value, Options()); }
  /// Combines an integer with the element by `add`, `minimum` or `maximum`, in one step for the whole device.
  void update_atomically(OpCode op, Value value) const;
  /// Starts to bring the line into the cache. The address need not be valid.
  void prefetch() const;

 private:
  Builder* builder_ = nullptr;
  llvm::Value* raw_ = nullptr;
  DType element_ = DType::u8;
};

/// A mutable local, for values that loops and branches change. It ends up in a register.
class Variable {
 public:
  Variable() = default;
  explicit Variable(Value initial);

  Value get() const;
  void set(Value value) const;

 private:
  Value initial_;
  llvm::Value* slot_ = nullptr;
};

}  // namespace frit::codegen
