#pragma once

#include <string>

namespace frit::simulator {

/// Has `ptxas` assemble the text for sm_90, and throws `Fault` with its messages if it refuses. The text and
/// the resource report of each accepted module stay in a cache folder, and are not assembled again.
void assemble(const std::string& ptx);

/// Of its files in that folder.
std::string name_of_module(const std::string& ptx);

}  // namespace frit::simulator
