#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "devices/codegen/instruction_sets.h"
#include "devices/codegen/value.h"

namespace frit::codegen {

/// This process's CPU, as LLVM names it and its features. The instruction set is left to choose.
Machine host_machine();

bool is_known_processor(const Machine& machine);

/// The version of the LLVM that is linked in.
std::string_view llvm_version();

struct LlvmState;

/// Builds one module of structured code, and compiles it. Builders are independent, so threads may each use
/// their own.
class Builder {
 public:
  explicit Builder(const Machine& machine);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Instructions instructions() const;

  using Body = std::function<void()>;

  /// Defines an exported function of u64 parameters that returns nothing.
  void define(std::string_view name, int parameter_count,
              const std::function<void(std::span<const Value>)>& body);
  /// The same with parameters of any types, for a dialect.
  void define(std::string_view name, std::span<llvm::Type* const> types,
              const std::function<void(std::span<const Value>)>& body);

  /// Calls a function that is not inlined, which `body` defines at the first call with that name and those
  /// types. It must be pure, and return the type of its first argument. It keeps rare or much repeated code
  /// out of a kernel.
  Value call(std::string_view name, std::span<const Value> arguments,
             const std::function<Value(std::span<const Value>)>& body);

  /// Calls an LLVM intrinsic that is not overloaded, or a built-in function of the machine, by its full name.
  /// Without a `result`, returns nothing.
  Value intrinsic(std::string_view name, std::span<const Value> arguments,
                  std::optional<DType> result = std::nullopt);

  Value constant(Scalar number, DType dtype);
  Value index(std::int64_t number) { return constant(number, DType::i64); }
  /// The vector 0, 1, 2...
  Value lane_numbers(int lanes, DType dtype);

  /// The memory at a 64-bit address in the device's main memory.
  Pointer pointer(Value address, DType element);
  /// Read-only data that is part of the module.
  Pointer table(std::string_view name, std::span<const Scalar> numbers, DType element);
  /// On a GPU: a new array, aligned to 16 bytes, that a block's threads share.
  Pointer shared_array(DType element, int count);

  void when(Value condition, const Body& then, const Body& otherwise = nullptr);
  /// `when`, for a branch that is seldom taken.
  void rarely(Value condition, const Body& then);
  void loop_while(const std::function<Value()>& condition, const Body& body);
  /// `for (i = begin; i < end; i += step)`.
  void loop(Value begin, Value end, Value step, const std::function<void(Value)>& body);
  void loop(Value begin, Value end, const std::function<void(Value)>& body) {
    loop(begin, end, begin.like(1), body);
  }

  /// Optimises the module and returns its object file, PTX, SPIR-V or code object. Throws `DeviceError`.
  std::string compile();

  /// For the few files that include `llvm_state.h`.
  LlvmState& llvm() { return *llvm_; }

 private:
  std::unique_ptr<LlvmState> llvm_;
};

}  // namespace frit::codegen
