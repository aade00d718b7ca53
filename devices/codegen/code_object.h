#pragma once

#include <string>
#include <string_view>

namespace frit::codegen {

/// Links one object file for an AMD GPU into the shared object that HIP loads. Throws `DeviceError` if it
/// needs anything from outside.
std::string link_code_object(std::string_view object);

}  // namespace frit::codegen
