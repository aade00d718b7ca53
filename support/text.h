#pragma once

#include <string>
#include <string_view>

namespace frit {

/// A JSON string. Without control characters it is a Graphviz string too.
std::string quote(std::string_view text);

/// Three digits and an SI prefix, as `1.05 MB` or `12.0 us`.
std::string with_unit(double amount, std::string_view unit);

}  // namespace frit
