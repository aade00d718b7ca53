#include "tests/rocm/stand_in/code_object.h"

#include <cstring>

#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/AMDHSAKernelDescriptor.h>

#include "tests/cuda/simulator/fault.h"
#include "tests/rocm/stand_in/card.h"

namespace frit::stand_in {
namespace {

namespace elf = llvm::ELF;
using File = llvm::object::ELF64LEObjectFile;
using simulator::Fault;

void require(bool condition, const char* rule) {
  simulator::require(condition, rule, CUDA_ERROR_INVALID_IMAGE);
}

template <class T>
T take(llvm::Expected<T> result) {
  if (!result) throw Fault(CUDA_ERROR_INVALID_IMAGE, "{}", llvm::toString(result.takeError()));
  return std::move(*result);
}

llvm::StringRef metadata_of(const File& file) {
  llvm::StringRef found;
  for (const auto& segment : take(file.getELFFile().program_headers())) {
    if (segment.p_type != elf::PT_NOTE) continue;
    llvm::Error error = llvm::Error::success();
    for (const auto& note : file.getELFFile().notes(segment, error)) {
      if (note.getType() == elf::NT_AMDGPU_METADATA) found = note.getDescAsStringRef(4);
    }
    require(!llvm::errorToBool(std::move(error)), "a note is damaged");
  }
  return found;
}

std::uint64_t address_of(const File& file, llvm::StringRef name) {
  for (const llvm::object::ELFSymbolRef& symbol : file.getDynamicSymbolIterators()) {
    if (take(symbol.getName()) == name) return take(symbol.getAddress());
  }
  throw Fault(CUDA_ERROR_INVALID_IMAGE, "there is no dynamic symbol {}", name.str());
}

KernelFacts read_kernel(const File& file, llvm::msgpack::MapDocNode& kernel) {
  const auto number = [&](const char* key) { return kernel[key].getUInt(); };
  const std::uint64_t address = address_of(file, kernel[".symbol"].getString());
  llvm::amdhsa::kernel_descriptor_t descriptor{};
  std::memcpy(&descriptor, take(file.getELFFile().toMappedAddr(address)), sizeof descriptor);
  const std::uint64_t entry = address + descriptor.kernel_code_entry_byte_offset;
  require(entry == address_of(file, kernel[".name"].getString()), "a descriptor does not lead to its kernel");
  require(address % 64 == 0 && entry % 256 == 0, "a kernel or its descriptor is not aligned");

  require(std::cmp_equal(number(".wavefront_size"), wave_width()), "a kernel has waves of another width");
  require(number(".kernarg_segment_size") <= max_parameter_bytes, "a kernel has too many parameters");
  require(descriptor.group_segment_fixed_size <= shared_bytes_per_block,
          "a kernel has too much shared memory");
  require(!kernel[".uses_dynamic_stack"].getBool(), "a kernel's stack has no known size");
  if (std::getenv("FRIT_HIP_REFUSES_SPILLS") != nullptr && descriptor.private_segment_fixed_size != 0) {
    throw Fault(CUDA_ERROR_INVALID_IMAGE, "{} spills {} bytes", kernel[".name"].getString().str(),
                descriptor.private_segment_fixed_size);
  }

  llvm::msgpack::ArrayDocNode& parameters = kernel[".args"].getArray();
  for (llvm::msgpack::DocNode& parameter : parameters) {
    const llvm::StringRef kind = parameter.getMap()[".value_kind"].getString();
    require(!kind.contains("hostcall") && !kind.contains("heap"), "a kernel asks for services of the host");
  }
  return {parameters[0].getMap()[".size"].getUInt(),
          static_cast<unsigned>(number(".max_flat_workgroup_size"))};
}

}  // namespace

CodeObject read_code_object(const void* image) {
  const auto& header = *static_cast<const elf::Elf64_Ehdr*>(image);
  require(header.checkMagic() && header.e_machine == elf::EM_AMDGPU, "the image is no code object");
  require(header.e_type == elf::ET_DYN, "the code object is not linked");
  const std::size_t bytes = header.e_shoff + (header.e_shnum * header.e_shentsize);
  const File file = take(File::create({{static_cast<const char*>(image), bytes}, "module"}));

  CodeObject object;
  for (const llvm::object::SectionRef& section : file.sections()) {
    require(section.relocations().empty(), "the code object has relocations left");
    if (take(section.getName()) == ".llvmbc") object.bitcode = take(section.getContents());
  }
  llvm::msgpack::Document metadata;
  require(metadata.readFromBlob(metadata_of(file), false), "the code object has no metadata");
  llvm::msgpack::MapDocNode& root = metadata.getRoot().getMap();
  const std::string target = root["amdhsa.target"].getString().str();
  if (target != fmt::format("amdgcn-amd-amdhsa--{}", target_id()) ||
      file.tryGetCPUName() != llvm::StringRef(processor())) {
    throw Fault(CUDA_ERROR_NO_BINARY_FOR_GPU, "the code object is for {}, not {}", target, target_id());
  }
  for (llvm::msgpack::DocNode& kernel : root["amdhsa.kernels"].getArray()) {
    object.kernels[kernel.getMap()[".name"].getString().str()] = read_kernel(file, kernel.getMap());
  }
  return object;
}

}  // namespace frit::stand_in
