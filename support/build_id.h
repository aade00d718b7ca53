#pragma once

#include <string>

namespace frit {

/// The linker's hash of the binary that holds this code, in hexadecimal; empty if it was linked without one.
std::string build_id();

}  // namespace frit
