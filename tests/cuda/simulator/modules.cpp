// The driver's calls for modules of PTX.

#include <cstring>
#include <list>

#include "tests/cuda/simulator/assembler.h"
#include "tests/cuda/simulator/device.h"
#include "tests/cuda/simulator/survey.h"

using namespace frit::simulator;

namespace {

/// A line with the module, the entry point and the blocks. If those leave half of the device idle, one of
/// them runs, and its instructions follow.
void survey(Program& program, const Entry& entry, Grid grid, const std::vector<Word>& parameters) {
  const Word blocks = Word{grid.width} * grid.height;
  const std::int64_t steps =
      blocks * 2 < multiprocessors
          ? execute(program, entry, {1, 1, grid.threads, grid.shared_bytes}, parameters).steps
          : 0;
  const auto named =
      std::ranges::find(program.entries, &entry, [](const auto& each) { return &each.second; });
  note_in_survey(
      fmt::format("kernel {} {} {} {}", name_of_module(program.text), named->first, blocks, steps));
}

std::function<void()> prepare(const std::weak_ptr<Program>& module, const Entry& entry,
                              const CUDA_KERNEL_NODE_PARAMS& launch) {
  const Grid grid = {launch.gridDimX, launch.gridDimY, launch.blockDimX, launch.sharedMemBytes};
  require(grid.threads >= 1 && grid.threads <= entry.max_threads, "the block is beyond the kernel's limit");
  require(grid.threads % warp_width == 0, "the simulator runs whole warps", CUDA_ERROR_NOT_SUPPORTED);
  std::vector<Word> parameters;
  for (std::size_t i = 0; i < entry.parameters.size(); ++i) {
    const std::size_t words = entry.parameters[i].words;
    parameters.resize(parameters.size() + words);
    std::memcpy(&parameters[parameters.size() - words], launch.kernelParams[i], words * sizeof(Word));
  }
  return [module, &entry, grid, parameters] {
    const std::shared_ptr<Program> program = module.lock();
    require(program != nullptr, "a module was unloaded before its launch ran", CUDA_ERROR_LAUNCH_FAILED);
    ++device().counters.finished_launches;
    if (is_surveying()) return survey(*program, entry, grid, parameters);
    const auto [work, multiplications, copies] = execute(*program, entry, grid, parameters);
    device().counters.work += work;
    device().counters.tensor_core_work += multiplications;
    device().counters.shared_copies += copies;
    if (Word{grid.width} * grid.height < multiprocessors) device().counters.narrow_work += work;
  };
}

}  // namespace

// Names are those of the driver's header.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

struct CUmod_st {
  std::shared_ptr<Program> program;
  std::list<CUfunc_st> functions;
};

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned /*option_count*/,
                            CUjit_option* /*options*/, void** /*values*/) {
  const std::string ptx = static_cast<const char*>(image);
  // Outside the device's lock, so that modules assemble in parallel.
  std::exception_ptr refusal;
  try {
    assemble(ptx);
  } catch (const std::exception&) {
    refusal = std::current_exception();
  }
  return serve([&] {
    if (refusal) std::rethrow_exception(refusal);
    constexpr std::size_t room_to_load = 1 << 20;
    require(memory_bytes() - device().memory.bytes_in_use() >= room_to_load, "out of memory",
            CUDA_ERROR_OUT_OF_MEMORY);
    *module = new CUmod_st{std::make_shared<Program>(ptx, device().memory)};
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return serve([&] { delete module; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return serve([&] {
    const auto entry = module->program->entries.find(name);
    require(entry != module->program->entries.end(), "the module has no such kernel", CUDA_ERROR_NOT_FOUND);
    *function = &module->functions.emplace_back(
        CUfunc_st{std::bind_front(prepare, std::weak_ptr(module->program), std::cref(entry->second))});
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  constexpr int most_on_every_card = 99 << 10;  // Of compute capability 8.0 or later.
  return serve([&] {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= most_on_every_card,
            "some cards have less shared memory");
    function->max_shared_bytes = value;
  });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
