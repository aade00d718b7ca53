// Compiled with floating-point contraction on, so that `sum += a * b` is one FMA.

#include "devices/cpu/microkernel.h"

#include "devices/cpu/dot_instructions.h"
#include "devices/cpu/register_tiles.h"

namespace frit::devices::cpu {
namespace {

namespace sets = codegen::instruction_sets;

#ifdef __x86_64__
FRIT_VECTOR_UNIT(Avx512, sets::avx512, [[gnu::target("avx512f,fma")]]);
FRIT_VECTOR_UNIT(Avx2, sets::avx2, [[gnu::target("avx2,fma")]]);
FRIT_VECTOR_UNIT(Baseline, sets::sse2);
#else
FRIT_VECTOR_UNIT(Baseline, sets::neon);
#endif

template <class Unit, class T, DType Sums>
constexpr Microkernels multiply_adds() {
  constexpr ir::MatrixUnit unit = *ir::find_unit(Unit::set.matrix_units, Sums);
  return Multiplier<MultiplyAdd<T>, Unit, unit.rows, unit.columns>::described;
}

template <class Unit>
Microkernels of_unit(DType dtype) {
  if (dtype == DType::f32) return multiply_adds<Unit, float, DType::f32>();
  if (dtype == DType::f64) return multiply_adds<Unit, double, DType::f64>();
  return multiply_adds<Unit, std::uint32_t, DType::i32>();  // It has to wrap.
}

}  // namespace

Microkernels microkernels_for(const Hardware& hardware, DType dtype, std::array<DType, 2> inputs) {
  if (find_unit(hardware.matrix_units, dtype, inputs) == nullptr) inputs = {dtype, dtype};
  Microkernels kernels = of_unit<Baseline>(dtype);
#ifdef __x86_64__
  if (hardware.vector_unit == VectorUnit::avx512) kernels = of_unit<Avx512>(dtype);
  if (hardware.vector_unit == VectorUnit::avx2) kernels = of_unit<Avx2>(dtype);
#endif
  if (inputs[0] != dtype) kernels = dot_microkernels(inputs[0]);
  kernels.inputs = inputs;
  kernels.transpose = transpose_for(hardware.vector_unit, kernels.element_bytes);
  kernels.transpose_terms = transpose_for(hardware.vector_unit, kernels.term_bytes());
  return kernels;
}

}  // namespace frit::devices::cpu
