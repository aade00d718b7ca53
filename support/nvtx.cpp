#include "support/nvtx.h"

#include "support/settings.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

namespace frit::nvtx {

bool has_tool() {
  static const bool is_attached = text_setting("NVTX_INJECTION64_PATH").has_value();
  return is_attached;
}

void mark(const std::string& name) { nvtxMarkA(name.c_str()); }
void push(const std::string& name) { nvtxRangePushA(name.c_str()); }
void pop() { nvtxRangePop(); }

}  // namespace frit::nvtx

#else

namespace frit::nvtx {

bool has_tool() { return false; }
void mark(const std::string& /*name*/) {}
void push(const std::string& /*name*/) {}
void pop() {}

}  // namespace frit::nvtx

#endif
