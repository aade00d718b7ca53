#include "devices/codegen/builder.h"

#include <vector>

#include <llvm/IR/MDBuilder.h>

#include "devices/codegen/llvm_state.h"
#include "ir/bits.h"
#include "support/error.h"

namespace frit::codegen {
namespace {

llvm::BasicBlock* new_block(LlvmState& state) {
  return llvm::BasicBlock::Create(state.context, "", state.ir.GetInsertBlock()->getParent());
}

std::vector<llvm::Value*> raw_values(std::span<const Value> values) {
  std::vector<llvm::Value*> raw;
  for (const Value& value : values) raw.push_back(value.raw());
  return raw;
}

llvm::FunctionType* signature(llvm::Type* result, std::span<const Value> arguments) {
  std::vector<llvm::Type*> types;
  for (const Value& argument : arguments) types.push_back(argument.raw()->getType());
  return llvm::FunctionType::get(result, types, false);
}

llvm::Function* new_function(LlvmState& state, llvm::FunctionType* type, const llvm::Twine& name,
                             llvm::GlobalValue::LinkageTypes linkage) {
  llvm::Function* function = llvm::Function::Create(type, linkage, name, state.module);
  function->setDoesNotThrow();
  // Vectors are explicit, so their width is not the back end's to choose. Nor is there a C library to call.
  function->addFnAttr("prefer-vector-width", "512");
  function->addFnAttr("no-builtins");
  return function;
}

void branch(LlvmState& state, Value condition, const Builder::Body& then, const Builder::Body& otherwise,
            llvm::MDNode* weights) {
  llvm::BasicBlock* taken = new_block(state);
  llvm::BasicBlock* not_taken = new_block(state);
  llvm::BasicBlock* after = new_block(state);
  state.ir.CreateCondBr(condition.raw(), taken, not_taken, weights);
  for (const auto& [block, body] : {std::pair(taken, &then), std::pair(not_taken, &otherwise)}) {
    state.ir.SetInsertPoint(block);
    if (*body) (*body)();
    state.ir.CreateBr(after);
  }
  state.ir.SetInsertPoint(after);
}

}  // namespace

llvm::Type* LlvmState::type_of(DType dtype, int lanes) {
  if (is_half(dtype)) fail<DeviceError>("code generation asked for a {} register", name_of(dtype));
  llvm::Type* element = ir.getIntNTy(dtype == DType::boolean ? 1 : 8 * size_of(dtype));
  if (is_float(dtype)) element = dtype == DType::f32 ? ir.getFloatTy() : ir.getDoubleTy();
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

Builder::Builder(const Machine& machine) : llvm_(std::make_unique<LlvmState>(machine)) {}
Builder::~Builder() = default;

Instructions Builder::instructions() const { return llvm_->set.instructions; }

void Builder::define(std::string_view name, int parameter_count,
                     const std::function<void(std::span<const Value>)>& body) {
  define(name, std::vector<llvm::Type*>(parameter_count, llvm_->ir.getInt64Ty()), body);
}

void Builder::define(std::string_view name, std::span<llvm::Type* const> types,
                     const std::function<void(std::span<const Value>)>& body) {
  llvm::IRBuilder<>& ir = llvm_->ir;
  llvm::Function* function =
      new_function(*llvm_, llvm::FunctionType::get(ir.getVoidTy(), {types.data(), types.size()}, false), name,
                   llvm::GlobalValue::ExternalLinkage);
  std::vector<Value> parameters;
  for (llvm::Argument& parameter : function->args()) parameters.emplace_back(*this, &parameter, DType::u64);
  ir.SetInsertPoint(llvm::BasicBlock::Create(llvm_->context, "", function));
  body(parameters);
  ir.CreateRetVoid();
}

Value Builder::call(std::string_view name, std::span<const Value> arguments,
                    const std::function<Value(std::span<const Value>)>& body) {
  std::string symbol(name);
  for (const Value& argument : arguments) {
    symbol += fmt::format("_{}x{}", name_of(argument.dtype()), argument.lanes());
  }
  llvm::IRBuilder<>& ir = llvm_->ir;
  llvm::Function* function = llvm_->module.getFunction(symbol);
  if (function == nullptr) {
    function = new_function(*llvm_, signature(arguments[0].raw()->getType(), arguments), symbol,
                            llvm::GlobalValue::InternalLinkage);
    function->addFnAttr(llvm::Attribute::NoInline);
    function->setDoesNotAccessMemory();
    function->setWillReturn();
    std::vector<Value> parameters;
    for (llvm::Argument& parameter : function->args()) {
      parameters.emplace_back(*this, &parameter, arguments[parameter.getArgNo()].dtype());
    }
    const llvm::IRBuilderBase::InsertPointGuard resume(ir);
    ir.SetInsertPoint(llvm::BasicBlock::Create(llvm_->context, "", function));
    ir.CreateRet(body(parameters).raw());
  }
  return {*this, ir.CreateCall(function, raw_values(arguments)), arguments[0].dtype()};
}

Value Builder::intrinsic(std::string_view name, std::span<const Value> arguments,
                         std::optional<DType> result) {
  llvm::Type* type = result ? llvm_->type_of(*result) : llvm_->ir.getVoidTy();
  const llvm::FunctionCallee callee = llvm_->module.getOrInsertFunction(name, signature(type, arguments));
  llvm::Value* called = llvm_->ir.CreateCall(callee, raw_values(arguments));
  return result ? Value(*this, called, *result) : Value();
}

Value Builder::constant(Scalar number, DType dtype) {
  llvm::Type* type = llvm_->type_of(dtype);
  llvm::Constant* bits = llvm_->ir.getIntN(type->getScalarSizeInBits(), ir::encode(number, dtype));
  return {*this, llvm::ConstantExpr::getBitCast(bits, type), dtype};
}

Value Builder::lane_numbers(int lanes, DType dtype) {
  Value numbers = splat(constant(0, dtype), lanes);
  for (int lane = 1; lane < lanes; ++lane) numbers = insert(numbers, lane, constant(lane, dtype));
  return numbers;
}

Pointer Builder::pointer(Value address, DType element) {
  llvm::Type* type = llvm_->ir.getPtrTy(llvm_->set.global_address_space);
  return {*this, llvm_->ir.CreateIntToPtr(address.raw(), type), element};
}

Pointer Builder::table(std::string_view name, std::span<const Scalar> numbers, DType element) {
  llvm::ArrayType* type = llvm::ArrayType::get(llvm_->type_of(element), numbers.size());
  llvm::Constant* global = llvm_->module.getOrInsertGlobal(name, type, [&] {
    std::vector<llvm::Constant*> constants;
    for (const Scalar& number : numbers) {
      constants.push_back(llvm::cast<llvm::Constant>(constant(number, element).raw()));
    }
    return new llvm::GlobalVariable(llvm_->module, type, true, llvm::GlobalValue::PrivateLinkage,
                                    llvm::ConstantArray::get(type, constants), name, nullptr,
                                    llvm::GlobalValue::NotThreadLocal, llvm_->set.constant_address_space);
  });
  return {*this, global, element};
}

Pointer Builder::shared_array(DType element, int count) {
  llvm::ArrayType* type = llvm::ArrayType::get(llvm_->stored_type_of(element), count);
  auto* array = new llvm::GlobalVariable(llvm_->module, type, false, llvm::GlobalValue::InternalLinkage,
                                         llvm::UndefValue::get(type), "shared", nullptr,
                                         llvm::GlobalValue::NotThreadLocal, LlvmState::shared_address_space);
  array->setAlignment(llvm::Align(16));
  return {*this, array, element};
}

void Builder::when(Value condition, const Body& then, const Body& otherwise) {
  branch(*llvm_, condition, then, otherwise, nullptr);
}

void Builder::rarely(Value condition, const Body& then) {
  branch(*llvm_, condition, then, nullptr, llvm::MDBuilder(llvm_->context).createUnlikelyBranchWeights());
}

void Builder::loop_while(const std::function<Value()>& condition, const Body& body) {
  llvm::IRBuilder<>& ir = llvm_->ir;
  llvm::BasicBlock* repeat = new_block(*llvm_);
  llvm::BasicBlock* after = new_block(*llvm_);
  // Testing before the loop and at its end lets LLVM hoist invariants without a pass to rotate it.
  ir.CreateCondBr(condition().raw(), repeat, after);
  ir.SetInsertPoint(repeat);
  body();
  ir.CreateCondBr(condition().raw(), repeat, after);
  ir.SetInsertPoint(after);
}

void Builder::loop(Value begin, Value end, Value step, const std::function<void(Value)>& body) {
  const Variable counter(begin);
  loop_while([&] { return counter.get() < end; },
             [&] {
               const Value current = counter.get();
               body(current);
               counter.set(current + step);
             });
}

}  // namespace frit::codegen
