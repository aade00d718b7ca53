#include "devices/cpu/routine.h"

#include "devices/cpu/chain.h"
#include "devices/cpu/contraction.h"
#include "devices/cpu/loop_tasks.h"
#include "devices/cpu/sliding_windows.h"
#include "devices/cpu/sort.h"
#include "devices/cpu/transposing_map.h"
#include "devices/cpu/winograd.h"

namespace frit::devices::cpu {

std::string compile_routine(const ir::Kernel& kernel, const Hardware& hardware) {
  if (kernel.form == ir::Form::sort) return {};
  if (kernel.uses_winograd) return compile_winograd(kernel, hardware);
  if (kernel.form == ir::Form::contraction) return compile_contraction(kernel, hardware);
  if (kernel.form == ir::Form::chain) return compile_chain(kernel, hardware);
  if (slides(kernel)) return compile_sliding_windows(kernel, hardware);
  return (transposes(kernel) ? compile_transposing_map : compile_loops)(kernel, hardware);
}

std::unique_ptr<Routine> load_routine(const ir::Kernel& kernel, const std::string& code,
                                      const Hardware& hardware) {
  if (kernel.form == ir::Form::sort) return load_sort(kernel);
  if (kernel.uses_winograd) return load_winograd(kernel, code, hardware);
  if (kernel.form == ir::Form::contraction) return load_contraction(kernel, code, hardware);
  if (kernel.form == ir::Form::chain) return load_chain(kernel, code, hardware);
  if (slides(kernel)) return load_sliding_windows(kernel, code, hardware);
  return (transposes(kernel) ? load_transposing_map : load_loops)(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
