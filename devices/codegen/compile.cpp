// From LLVM IR to a device's code. Schedules emit their own vectors and loop nests, so the pass list only
// cleans up, and stays short: compile time is the first call's latency.

#include <mutex>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include "devices/codegen/amdgpu_module.h"
#include "devices/codegen/code_object.h"
#include "devices/codegen/llvm_state.h"
#include "devices/codegen/spirv_subset.h"
#include "devices/codegen/spirv_turn.h"
#include "support/error.h"

namespace frit::codegen {
namespace {

void register_targets() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    for (const InstructionSet* set : instruction_sets::all) {
      for (const auto initialize : set->llvm_initializers) {
        if (initialize != nullptr) initialize();
      }
    }
    // Only an option allows an extension. This LLVM is Frit's own copy, so nobody else sees it.
    llvm::cl::getRegisteredOptions()["spirv-ext"]->addOccurrence(0, "spirv-ext", "+SPV_INTEL_subgroups");
    // The schedules give their own order, which this pass would trade for spills. CPUs reorder as they run,
    // and a GPU's code is scheduled again, by its driver or once it has registers.
    llvm::cl::getRegisteredOptions()["enable-misched"]->addOccurrence(0, "enable-misched", "false");
  });
}

void record_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

void clean_up(LlvmState& state) {
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(state.target_machine->getTargetIRAnalysis()));
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createInstSimplifyLegacyPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createDeadCodeEliminationPass());
  passes.run(state.module);
}

}  // namespace

Machine host_machine() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  }
  std::ranges::sort(features);
  return {nullptr, llvm::sys::getHostCPUName().str(), llvm::join(features, ",")};
}

bool is_known_processor(const Machine& machine) {
  const LlvmState generic({machine.set});
  return generic.target_machine->getMCSubtargetInfo()->isCPUStringValid(machine.processor);
}

std::string_view llvm_version() { return LLVM_VERSION_STRING; }

LlvmState::LlvmState(const Machine& machine) : set(*machine.set) {
  register_targets();
  context.setDiscardValueNames(true);
  context.setDiagnosticHandlerCallBack(record_error, &errors);
  const llvm::Triple triple(set.triple.empty() ? llvm::sys::getProcessTriple() : std::string(set.triple));
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, errors);
  if (target == nullptr) fail<DeviceError>("LLVM cannot generate code for {}: {}", triple.str(), errors);

  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // SPIR-V is only a way to hand the module to the driver's compiler, which does the optimising.
  const auto level = set.output == Output::spirv ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Less;
  target_machine.reset(target->createTargetMachine(triple, machine.processor, machine.features, options,
                                                   llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
  module.setTargetTriple(triple);
  module.setDataLayout(target_machine->createDataLayout());
}

std::string Builder::compile() {
  LlvmState& state = *llvm_;
  llvm::raw_string_ostream complaints(state.errors);
  if (llvm::verifyModule(state.module, &complaints)) {
    fail<DeviceError>("code generation made an invalid module: {}", state.errors);
  }
  clean_up(state);
  if (state.set.output == Output::spirv) {
    separate_integer_casts(state.module);
    require_spirv_subset(state.module);
  }
  if (state.set.output == Output::code_object) prepare_for_amdgpu(state);

  llvm::SmallVector<char, 0> code;
  llvm::raw_svector_ostream output(code);
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(state.target_machine->getTargetIRAnalysis()));
  const auto kind = state.set.output == Output::assembly ? llvm::CodeGenFileType::AssemblyFile
                                                         : llvm::CodeGenFileType::ObjectFile;
  if (state.target_machine->addPassesToEmitFile(passes, output, nullptr, kind)) {
    fail<DeviceError>("LLVM cannot emit code for {}", state.module.getTargetTriple().str());
  }
  const auto turn = state.set.output == Output::spirv ? take_spirv_turn() : std::unique_lock<std::mutex>();
  passes.run(state.module);
  if (!state.errors.empty()) fail<DeviceError>("LLVM could not compile a kernel: {}", state.errors);
  const std::string_view emitted(code.data(), code.size());
  return state.set.output == Output::code_object ? link_code_object(emitted) : std::string(emitted);
}

}  // namespace frit::codegen
