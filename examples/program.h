#pragma once

#include <cerrno>
#include <cstdio>
#include <exception>
#include <iostream>
#include <string_view>
#include <system_error>

// What the `main` of each of Frit's programs does.

namespace frit::program {

/// Throws if anything that was printed has been lost, as on a full disk.
inline void flush_output() {
  if (!std::cout.flush() || std::ferror(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

/// Returns the status that `body` does, or else 1 with a message.
template <class Body>
int run(std::string_view name, const Body& body) {
  try {
    const int status = body();
    flush_output();
    return status;
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace frit::program
