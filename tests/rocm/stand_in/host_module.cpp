#include "tests/rocm/stand_in/host_module.h"

#include <bit>
#include <mutex>

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/ExecutionEngine/ExecutionEngine.h>
#include <llvm/ExecutionEngine/MCJIT.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include "tests/cuda/simulator/survey.h"
#include "tests/rocm/stand_in/blocks.h"
#include "tests/rocm/stand_in/card.h"

namespace frit::stand_in {
namespace {

using simulator::Fault;
using simulator::require;

constexpr unsigned main_space = 1;
constexpr unsigned shared_space = 3;

/// Gives each shared array an address, and returns where they end. LLVM takes 0 for no address.
unsigned place_shared_arrays(llvm::Module& module) {
  constexpr unsigned alignment = 16;
  unsigned end = alignment;
  for (llvm::GlobalVariable& array : llvm::make_early_inc_range(module.globals())) {
    if (array.getAddressSpace() != shared_space) continue;
    llvm::Constant* address = llvm::ConstantInt::get(llvm::Type::getInt64Ty(module.getContext()), end);
    end += llvm::alignTo(module.getDataLayout().getTypeAllocSize(array.getValueType()), alignment);
    array.replaceAllUsesWith(llvm::ConstantExpr::getIntToPtr(address, array.getType()));
    array.eraseFromParent();
  }
  return end;
}

template <class Hook>
llvm::Value* call(llvm::IRBuilder<>& ir, Hook* hook, llvm::Type* result,
                  llvm::ArrayRef<llvm::Value*> arguments = {}) {
  const auto types =
      llvm::map_to_vector(arguments, [](llvm::Value* argument) { return argument->getType(); });
  return ir.CreateCall(llvm::FunctionType::get(result, types, false),
                       ir.CreateIntToPtr(ir.getInt64(std::bit_cast<Word>(hook)), ir.getPtrTy()), arguments);
}

template <class Access>
void redirect(Access& access, llvm::Type* type, bool writes) {
  const unsigned space = access.getPointerAddressSpace();
  if (space != main_space && space != shared_space) return;
  llvm::IRBuilder<> ir(&access);
  access.setOperand(Access::getPointerOperandIndex(),
                    call(ir, space == main_space ? hooks::main_memory : hooks::shared_memory, ir.getPtrTy(),
                         {ir.CreatePtrToInt(access.getPointerOperand(), ir.getInt64Ty()),
                          ir.getInt64(access.getDataLayout().getTypeStoreSize(type)),
                          ir.getInt64(access.getAlign().value()), ir.getInt64(writes ? 1 : 0)}));
}

bool is_fence(const llvm::Instruction* instruction, llvm::AtomicOrdering ordering) {
  const auto* fence = llvm::dyn_cast_or_null<llvm::FenceInst>(instruction);
  return fence != nullptr && fence->getOrdering() == ordering;
}

llvm::Value* stand_in_for(llvm::IntrinsicInst& intrinsic, unsigned site) {
  llvm::IRBuilder<> ir(&intrinsic);
  llvm::Type* type = intrinsic.getType();
  switch (intrinsic.getIntrinsicID()) {
    case llvm::Intrinsic::amdgcn_workitem_id_x: return call(ir, hooks::thread_index, type);
    case llvm::Intrinsic::amdgcn_workgroup_id_x: return call(ir, hooks::block_x, type);
    case llvm::Intrinsic::amdgcn_workgroup_id_y: return call(ir, hooks::block_y, type);
    case llvm::Intrinsic::amdgcn_implicitarg_ptr: return call(ir, hooks::implicit_parameters, type);
    case llvm::Intrinsic::amdgcn_ds_bpermute:
      return call(ir, hooks::permute, type,
                  {intrinsic.getArgOperand(0), intrinsic.getArgOperand(1), ir.getInt32(site)});
    case llvm::Intrinsic::amdgcn_s_barrier:
      require(is_fence(intrinsic.getPrevNode(), llvm::AtomicOrdering::Release) &&
                  is_fence(intrinsic.getNextNode(), llvm::AtomicOrdering::Acquire),
              "a barrier has no fences, so it orders no memory");
      return call(ir, hooks::barrier, type, {ir.getInt32(site)});
    default:
      throw Fault(CUDA_ERROR_NOT_SUPPORTED, "the stand-in does not model {}",
                  intrinsic.getCalledFunction()->getName().str());
  }
}

void move_to_host(llvm::Function& function) {
  function.setAttributes({});
  function.setCallingConv(llvm::CallingConv::C);
  unsigned site = 0;
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
      redirect(*load, load->getType(), false);
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
      redirect(*store, store->getValueOperand()->getType(), true);
    } else if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
      redirect(*update, update->getType(), true);
    } else if (auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
               intrinsic != nullptr && intrinsic->getCalledFunction()->isTargetIntrinsic()) {
      intrinsic->replaceAllUsesWith(stand_in_for(*intrinsic, ++site));
      intrinsic->eraseFromParent();
    }
  }
}

}  // namespace

struct HostModule::Engine {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::ExecutionEngine> code;
};

HostModule::HostModule(CodeObject object)
    : kernels_(std::move(object.kernels)), engine_(std::make_unique<Engine>()) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
  auto parsed = llvm::parseBitcodeFile({object.bitcode, "module"}, engine_->context);
  if (!parsed) throw Fault(CUDA_ERROR_INVALID_IMAGE, "{}", llvm::toString(parsed.takeError()));
  llvm::Module& module = **parsed;
  module.setTargetTriple(llvm::Triple(llvm::sys::getProcessTriple()));
  llvm::EngineBuilder builder(std::move(*parsed));
  builder.setOptLevel(llvm::CodeGenOptLevel::None).setMCPU(llvm::sys::getHostCPUName());
  llvm::TargetMachine* host = builder.selectTarget();
  module.setDataLayout(host->createDataLayout());

  shared_bytes_ = place_shared_arrays(module);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) move_to_host(function);
  }
  engine_->code.reset(builder.create(host));
  engine_->code->finalizeObject();
}

HostModule::~HostModule() = default;

CUfunc_st HostModule::find(const std::string& name) {
  require(kernels_.contains(name), "the module has no such kernel", CUDA_ERROR_NOT_FOUND);
  const auto kernel = std::bit_cast<KernelFunction>(engine_->code->getFunctionAddress(name));
  const auto prepare = [module = weak_from_this(), kernel, facts = kernels_.at(name),
                        shared_bytes = shared_bytes_](const CUDA_KERNEL_NODE_PARAMS& launch) {
    const simulator::Grid grid = {launch.gridDimX, launch.gridDimY, launch.blockDimX, shared_bytes};
    require(grid.threads >= 1 && grid.threads <= facts.max_threads, "the block is beyond the kernel's limit");
    require(grid.threads % wave_width() == 0, "the stand-in runs whole waves", CUDA_ERROR_NOT_SUPPORTED);
    const auto* words = static_cast<const Word*>(launch.kernelParams[0]);
    return [=, parameters = std::vector(words, words + (facts.parameter_bytes / sizeof(Word)))] {
      require(!module.expired(), "a module was unloaded before its launch ran", CUDA_ERROR_LAUNCH_FAILED);
      ++simulator::device().counters.finished_launches;
      if (!simulator::is_surveying()) run_blocks(kernel, parameters.data(), grid);
    };
  };
  return {.prepare = prepare, .max_shared_bytes = 0};
}

}  // namespace frit::stand_in
