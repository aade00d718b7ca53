#pragma once

#include <string>

namespace frit::codegen {

/// Links one object file for an AMD GPU into the shared object that HIP loads. Throws `DeviceError` if it
/// needs anything from outside.
std::string link_code_object(const std::string& object);

}  // namespace frit::codegen
