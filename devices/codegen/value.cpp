#include "devices/codegen/value.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "devices/codegen/llvm_state.h"
#include "devices/codegen/math/emulation.h"
#include "support/error.h"

namespace frit::codegen {
namespace {

using Predicate = llvm::CmpInst::Predicate;
using Opcode = llvm::Instruction::BinaryOps;

llvm::IRBuilder<>& ir_of(Value value) { return value.builder().llvm().ir; }
Value wrap(Value like, llvm::Value* raw) { return {like.builder(), raw, like.dtype()}; }

int lanes_of(const llvm::Value* raw) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(raw->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

/// Checks here what LLVM would answer with a crash.
void unify(Value& a, Value& b) {
  if (a.dtype() != b.dtype()) {
    fail<DeviceError>("code generation mixed {} with {}", name_of(a.dtype()), name_of(b.dtype()));
  }
  const int lanes = std::max(a.lanes(), b.lanes());
  a = splat(a, lanes);
  b = splat(b, lanes);
}

template <class T>
T by_dtype(DType dtype, T for_float, T for_signed, T for_unsigned) {
  if (is_float(dtype)) return for_float;
  return is_signed_integer(dtype) ? for_signed : for_unsigned;
}

Value binary(Value a, Value b, Opcode opcode) {
  unify(a, b);
  return wrap(a, ir_of(a).CreateBinOp(opcode, a.raw(), b.raw()));
}

Value binary(Value a, Value b, Opcode for_float, Opcode for_signed, Opcode for_unsigned) {
  return binary(a, b, by_dtype(a.dtype(), for_float, for_signed, for_unsigned));
}

Value compare(Value a, Value b, Predicate for_float, Predicate for_signed, Predicate for_unsigned) {
  unify(a, b);
  const Predicate predicate = by_dtype(a.dtype(), for_float, for_signed, for_unsigned);
  // SPIR-V has no order of booleans.
  if (a.dtype() == DType::boolean && predicate == Predicate::ICMP_ULT) return ~a & b;
  if (a.dtype() == DType::boolean && predicate == Predicate::ICMP_ULE) return ~a | b;
  return {a.builder(), ir_of(a).CreateCmp(predicate, a.raw(), b.raw()), DType::boolean};
}

Value unary(llvm::Intrinsic::ID id, Value a) { return wrap(a, ir_of(a).CreateUnaryIntrinsic(id, a.raw())); }

Value rounded(llvm::Intrinsic::ID id, Value (*emulate)(Value), Value a) {
  return a.builder().instructions().rounding ? unary(id, a) : emulate(a);
}

llvm::Type* f16_type(Value like) { return like.raw()->getType()->getWithNewType(ir_of(like).getHalfTy()); }

llvm::Align alignment_of(DType element, const Pointer::Options& options) {
  return llvm::Align(options.alignment != 0 ? options.alignment : size_of(element));
}

void mark_streaming(llvm::Instruction* access, llvm::IRBuilder<>& ir) {
  llvm::Metadata* one = llvm::ConstantAsMetadata::get(ir.getInt32(1));
  access->setMetadata(llvm::LLVMContext::MD_nontemporal, llvm::MDNode::get(ir.getContext(), one));
}

}  // namespace

int Value::lanes() const { return lanes_of(raw_); }
Value Value::like(Scalar number) const { return builder_->constant(number, dtype_); }

Value operator+(Value a, Value b) { return binary(a, b, Opcode::FAdd, Opcode::Add, Opcode::Add); }
Value operator-(Value a, Value b) { return binary(a, b, Opcode::FSub, Opcode::Sub, Opcode::Sub); }
Value operator*(Value a, Value b) { return binary(a, b, Opcode::FMul, Opcode::Mul, Opcode::Mul); }
Value operator/(Value a, Value b) { return binary(a, b, Opcode::FDiv, Opcode::SDiv, Opcode::UDiv); }
Value operator%(Value a, Value b) {
  return binary(a, b, is_signed_integer(a.dtype()) ? Opcode::SRem : Opcode::URem);
}
Value operator&(Value a, Value b) { return binary(a, b, Opcode::And); }
Value operator|(Value a, Value b) { return binary(a, b, Opcode::Or); }
Value operator^(Value a, Value b) { return binary(a, b, Opcode::Xor); }
Value operator<<(Value a, Value b) { return binary(a, b, Opcode::Shl); }
Value operator>>(Value a, Value b) {
  return binary(a, b, is_signed_integer(a.dtype()) ? Opcode::AShr : Opcode::LShr);
}

Value operator<(Value a, Value b) {
  return compare(a, b, Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT);
}
Value operator<=(Value a, Value b) {
  return compare(a, b, Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE);
}
Value operator>(Value a, Value b) { return b < a; }
Value operator>=(Value a, Value b) { return b <= a; }
Value equal(Value a, Value b) {
  return compare(a, b, Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ);
}
Value not_equal(Value a, Value b) {
  return compare(a, b, Predicate::FCMP_UNE, Predicate::ICMP_NE, Predicate::ICMP_NE);
}

Value operator-(Value a) {
  return wrap(a, is_float(a.dtype()) ? ir_of(a).CreateFNeg(a.raw()) : ir_of(a).CreateNeg(a.raw()));
}
Value operator~(Value a) { return wrap(a, ir_of(a).CreateNot(a.raw())); }

Value select(Value condition, Value if_true, Value if_false) {
  if (condition.lanes() > 1) if_true = splat(if_true, condition.lanes());
  unify(if_true, if_false);
  return wrap(if_true, ir_of(condition).CreateSelect(condition.raw(), if_true.raw(), if_false.raw()));
}

Value fma(Value a, Value b, Value c) {
  unify(a, b);
  unify(a, c);
  unify(a, b);
  if (!a.builder().instructions().fma) return emulated::fma(a, b, c);
  return wrap(a, ir_of(a).CreateFMA(a.raw(), b.raw(), c.raw()));
}

Value sqrt(Value a) { return unary(llvm::Intrinsic::sqrt, a); }
Value abs(Value a) { return unary(llvm::Intrinsic::fabs, a); }
Value floor(Value a) { return rounded(llvm::Intrinsic::floor, emulated::floor, a); }
Value ceil(Value a) { return rounded(llvm::Intrinsic::ceil, emulated::ceil, a); }
Value trunc(Value a) { return rounded(llvm::Intrinsic::trunc, emulated::trunc, a); }
Value round_to_even(Value a) { return rounded(llvm::Intrinsic::rint, emulated::round_to_even, a); }

Value ieee_minimum(Value a, Value b) {
  unify(a, b);
  return wrap(a, ir_of(a).CreateMinimum(a.raw(), b.raw()));
}

Value ieee_maximum(Value a, Value b) {
  unify(a, b);
  return wrap(a, ir_of(a).CreateMaximum(a.raw(), b.raw()));
}

Value copy_sign(Value magnitude, Value sign) {
  unify(magnitude, sign);
  return wrap(sign, ir_of(sign).CreateCopySign(magnitude.raw(), sign.raw()));
}

Value ldexp(Value a, Value exponent) {
  unify(a, exponent);
  const int width = 64 / size_of(a.dtype());
  if (!a.builder().instructions().ldexp || a.lanes() % width != 0) return emulated::ldexp(a, exponent);
  // LLVM's own ldexp wants an integer exponent, which would cost a conversion each way.
  llvm::IRBuilder<>& ir = ir_of(a);
  const auto id = a.dtype() == DType::f32 ? llvm::Intrinsic::x86_avx512_mask_scalef_ps_512
                                          : llvm::Intrinsic::x86_avx512_mask_scalef_pd_512;
  llvm::Value* all_lanes = llvm::Constant::getAllOnesValue(ir.getIntNTy(width));
  llvm::Value* current_rounding = ir.getInt32(4);
  std::vector<llvm::Value*> registers;
  for (int first = 0; first < a.lanes(); first += width) {
    llvm::Value* part = extract(a, first, width).raw();
    registers.push_back(ir.CreateIntrinsic(
        id, {part, extract(exponent, first, width).raw(), part, all_lanes, current_rounding}));
  }
  return wrap(a, registers.size() == 1 ? registers[0] : llvm::concatenateVectors(ir, registers));
}

Value f16_to_f32(Value bits) {
  if (!bits.builder().instructions().f16_conversion) return emulated::f16_to_f32(bits);
  llvm::Value* half = ir_of(bits).CreateBitCast(bits.raw(), f16_type(bits));
  llvm::Type* type = bits.builder().llvm().type_of(DType::f32, bits.lanes());
  return {bits.builder(), ir_of(bits).CreateFPExt(half, type), DType::f32};
}

Value f32_to_f16(Value a) {
  if (!a.builder().instructions().f16_conversion) return emulated::f32_to_f16(a);
  return bit_cast(wrap(a, ir_of(a).CreateFPTrunc(a.raw(), f16_type(a))), DType::u16);
}

// As the upper half of a pair, it needs no shift. To convert just one takes several times as long.
Value nearest_bf16(Value a) {
  const llvm::Intrinsic::ID pair = llvm::Intrinsic::lookupIntrinsicID(a.builder().instructions().bf16_pair);
  llvm::Value* rounded = ir_of(a).CreateIntrinsic(pair, {a.raw(), a.like(0).raw()});
  return wrap(a, ir_of(a).CreateBitCast(rounded, a.raw()->getType()));
}

Value convert(Value a, DType dtype) {
  if (dtype == a.dtype()) return a;
  if (dtype == DType::boolean) return not_equal(a, 0);
  llvm::Type* type = a.builder().llvm().type_of(dtype, a.lanes());
  const auto opcode =
      llvm::CastInst::getCastOpcode(a.raw(), is_signed_integer(a.dtype()), type, is_signed_integer(dtype));
  llvm::Value* converted = ir_of(a).CreateCast(opcode, a.raw(), type);
  // Out of range, LLVM's result is poison, which would spread through masks and branches.
  if (is_float(a.dtype()) && !is_float(dtype)) converted = ir_of(a).CreateFreeze(converted);
  return {a.builder(), converted, dtype};
}

Value bit_cast(Value a, DType dtype) {
  return {a.builder(), ir_of(a).CreateBitCast(a.raw(), a.builder().llvm().type_of(dtype, a.lanes())), dtype};
}

Value splat(Value a, int lanes) {
  if (a.lanes() == lanes) return a;
  if (a.lanes() != 1) fail<DeviceError>("code generation mixed {} lanes with {}", a.lanes(), lanes);
  return wrap(a, ir_of(a).CreateVectorSplat(lanes, a.raw()));
}

Value extract(Value a, int first, int count) {
  if (count == a.lanes()) return a;
  if (count == 1) return wrap(a, ir_of(a).CreateExtractElement(a.raw(), first));
  std::vector<int> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return wrap(a, ir_of(a).CreateShuffleVector(a.raw(), lanes));
}

Value shuffle(Value a, Value b, std::span<const int> lanes) {
  return wrap(a, ir_of(a).CreateShuffleVector(a.raw(), b.raw(), {lanes.data(), lanes.size()}));
}

Value extract(Value a, Value lane) {
  return a.lanes() == 1 ? a : wrap(a, ir_of(a).CreateExtractElement(a.raw(), lane.raw()));
}

Value insert(Value vector, int lane, Value scalar) {
  return insert(vector, vector.builder().index(lane), scalar);
}

Value insert(Value vector, Value lane, Value scalar) {
  if (vector.lanes() == 1) return scalar;
  return wrap(vector, ir_of(vector).CreateInsertElement(vector.raw(), scalar.raw(), lane.raw()));
}

Value any_lane(Value a) { return a.lanes() == 1 ? a : wrap(a, ir_of(a).CreateOrReduce(a.raw())); }

Value Pointer::address() const {
  llvm::IRBuilder<>& ir = builder_->llvm().ir;
  return {*builder_, ir.CreatePtrToInt(raw_, ir.getInt64Ty()), DType::u64};
}

Pointer Pointer::operator+(Value count) const {
  LlvmState& state = builder_->llvm();
  llvm::Type* type = state.stored_type_of(element_);
  return {*builder_, state.ir.CreateGEP(type, raw_, convert(count, DType::i64).raw()), element_};
}

Pointer Pointer::operator+(std::int64_t count) const { return *this + builder_->index(count); }

Value Pointer::load(int lanes, const Options& options) const {
  if (element_ == DType::boolean) return not_equal(as(DType::u8).load(lanes, options), 0);
  llvm::IRBuilder<>& ir = builder_->llvm().ir;
  llvm::Type* type = builder_->llvm().type_of(element_, lanes);
  const llvm::Align alignment = alignment_of(element_, options);
  if (options.mask && lanes == 1) {
    const Variable result(builder_->constant(0, element_));
    builder_->when(options.mask, [&] { result.set(load()); });
    return result.get();
  }
  llvm::Value* mask = options.mask ? splat(options.mask, lanes).raw() : nullptr;
  llvm::Value* zero = llvm::Constant::getNullValue(type);
  if (lanes_of(raw_) > 1) {
    return {*builder_, ir.CreateMaskedGather(type, raw_, alignment, mask, zero), element_};
  }
  if (mask != nullptr) return {*builder_, ir.CreateMaskedLoad(type, raw_, alignment, mask, zero), element_};
  llvm::Instruction* loaded = ir.CreateAlignedLoad(type, raw_, alignment);
  if (options.streaming) mark_streaming(loaded, ir);
  return {*builder_, loaded, element_};
}

void Pointer::prefetch() const {
  llvm::IRBuilder<>& ir = builder_->llvm().ir;
  llvm::Value* for_reading = ir.getInt32(0);
  llvm::Value* nearest_cache = ir.getInt32(3);
  llvm::Value* as_data = ir.getInt32(1);
  ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {raw_->getType()},
                     {raw_, for_reading, nearest_cache, as_data});
}

void Pointer::store(Value value, const Options& options) const {
  llvm::IRBuilder<>& ir = builder_->llvm().ir;
  const llvm::Align alignment = alignment_of(element_, options);
  llvm::Value* mask = options.mask ? splat(options.mask, value.lanes()).raw() : nullptr;
  if (element_ == DType::boolean) {
    as(DType::u8).store(convert(value, DType::u8), options);
  } else if (mask != nullptr && value.lanes() == 1) {
    builder_->when(options.mask, [&] { store(value); });
  } else if (lanes_of(raw_) > 1) {
    ir.CreateMaskedScatter(value.raw(), raw_, alignment, mask);
  } else if (mask != nullptr) {
    ir.CreateMaskedStore(value.raw(), raw_, alignment, mask);
  } else {
    llvm::Instruction* stored = ir.CreateAlignedStore(value.raw(), raw_, alignment);
    if (options.streaming) mark_streaming(stored, ir);
  }
}

void Pointer::update_atomically(OpCode op, Value value) const {
  using Update = llvm::AtomicRMWInst;
  const bool is_signed = is_signed_integer(element_);
  Update::BinOp update = Update::Add;
  if (op == OpCode::minimum) update = is_signed ? Update::Min : Update::UMin;
  if (op == OpCode::maximum) update = is_signed ? Update::Max : Update::UMax;
  LlvmState& state = builder_->llvm();
  state.ir.CreateAtomicRMW(update, raw_, value.raw(), alignment_of(element_, {}),
                           llvm::AtomicOrdering::Monotonic,
                           state.context.getOrInsertSyncScopeID(state.set.device_scope));
}

Variable::Variable(Value initial) : initial_(initial) {
  llvm::BasicBlock& entry = ir_of(initial).GetInsertBlock()->getParent()->getEntryBlock();
  slot_ = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(initial.raw()->getType());
  set(initial);
}

Value Variable::get() const {
  return wrap(initial_, ir_of(initial_).CreateLoad(initial_.raw()->getType(), slot_));
}

void Variable::set(Value value) const {
  if (value.dtype() != initial_.dtype()) {
    fail<DeviceError>("code generation set a {} variable to {}", name_of(initial_.dtype()),
                      name_of(value.dtype()));
  }
  ir_of(value).CreateStore(splat(value, initial_.lanes()).raw(), slot_);
}

}  // namespace frit::codegen
