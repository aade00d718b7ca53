#pragma once

#include <span>

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include "../ops/lowering.h"

// Between the values on torch's stack and those of the tables.

namespace torch_frit {

/// What a value alone does not say about a parameter.
enum class Role : std::uint8_t { plain, dtype, tensors, indices, written, out };

Role role_of(const c10::Argument& parameter);

/// Fills in the call's arguments, their imaginary parts and their origins. Throws `frit::InvalidArgument` for
/// one that Frit cannot take.
void take_arguments(ops::Call& call, std::span<const c10::IValue> arguments, std::span<const Role> roles,
                    c10::Device device);

/// A tensor must have been settled.
c10::IValue result_from(const ops::Value& result, c10::Device device);

}  // namespace torch_frit
