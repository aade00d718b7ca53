// Debian's LLVM calls one function that is new in glibc 2.36, for the names of temporary files. Without that
// call, the same library also loads on Ubuntu 22.04.

#include <cstdint>
#include <random>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the linker's name
extern "C" std::uint32_t __wrap_arc4random() { return std::random_device()(); }
