// LLVM 22 never empties the part of its table that gives each block a label, whose keys are the addresses of
// functions. When a later module's function gets one of those addresses, its blocks take the old labels,
// which by then name other values. Intel's reader crashes on such a module.
//
// LLVM installs no header for the table, and its constructor is inlined. So the table is destroyed through
// its symbol, and given back the bytes that it had before its first use, when it owned nothing.

#include "devices/codegen/spirv_turn.h"

#include <cstddef>
#include <cstring>
#include <vector>

#include "support/error.h"

namespace frit::codegen {

// Weak, so that an LLVM without them still serves the other devices. CMake reads the size from the library.
// NOLINTNEXTLINE(modernize-avoid-c-arrays): of unknown bound.
[[gnu::weak]] extern std::byte spirv_table[] asm("_ZN4llvm19SPIRVModuleAnalysis3MAIE");
[[gnu::weak]] void destroy_spirv_table(std::byte* table) asm("_ZN4llvm5SPIRV18ModuleAnalysisInfoD2Ev");

std::unique_lock<std::mutex> take_spirv_turn() {
  constexpr std::size_t table_bytes = FRIT_SPIRV_TABLE_BYTES;
  std::byte* const table = spirv_table;
  if (table_bytes == 0 || table == nullptr || &destroy_spirv_table == nullptr) {
    fail<DeviceError>("Frit cannot generate SPIR-V with this build of LLVM, whose tables it cannot reset");
  }
  static std::mutex mutex;
  std::unique_lock turn(mutex);
  static const auto* const unused = new std::vector<std::byte>(table, table + table_bytes);
  destroy_spirv_table(table);
  std::memcpy(table, unused->data(), table_bytes);
  return turn;
}

}  // namespace frit::codegen
