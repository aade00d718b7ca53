#include "devices/codegen/loaded_object.h"

#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Object/ObjectFile.h>

#include "support/error.h"

namespace frit::codegen {

struct LoadedObject::State {
  // One reservation keeps code and constants within reach of each other on AArch64.
  llvm::SectionMemoryManager memory{nullptr, true};
  llvm::RuntimeDyld linker{memory, memory};
};

LoadedObject::LoadedObject(const std::string& object) : state_(std::make_unique<State>()) {
  auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, "kernel"));
  if (!file) fail<DeviceError>("a kernel's object file is damaged: {}", llvm::toString(file.takeError()));

  // Kernels call nothing outside themselves, and the linker would end the process over a missing symbol.
  for (const llvm::object::SymbolRef& symbol : (*file)->symbols()) {
    if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) == 0) continue;
    const std::string name = llvm::cantFail(symbol.getName()).str();
    if (!name.empty()) fail<DeviceError>("a kernel needs the outside function {}", name);
  }
  llvm::RuntimeDyld& linker = state_->linker;
  linker.loadObject(**file);
  if (!linker.hasError()) linker.resolveRelocations();
  std::string error = linker.getErrorString().str();
  if (linker.hasError() || state_->memory.finalizeMemory(&error)) {
    fail<DeviceError>("cannot load a kernel: {}", error);
  }
}

LoadedObject::~LoadedObject() = default;

void* LoadedObject::address_of(std::string_view name) const {
  void* address = state_->linker.getSymbolLocalAddress(name);
  if (address == nullptr) fail<DeviceError>("a kernel has no function {}", name);
  return address;
}

}  // namespace frit::codegen
