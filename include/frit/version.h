#pragma once

#include <cstddef>  // for the standard library's own macros

// Frit's version, and what it needs of the compiler. Every other header includes this one.

// NOLINTBEGIN(modernize-macro-to-enum): they are for `#if`.
#define FRIT_VERSION_MAJOR 0
#define FRIT_VERSION_MINOR 2
#define FRIT_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

/// As one number: 1.2.3 is 10203.
#define FRIT_VERSION ((FRIT_VERSION_MAJOR * 10000) + (FRIT_VERSION_MINOR * 100) + FRIT_VERSION_PATCH)

// A compiler goes on after `#error`, and buries it under others. At a missing file it stops.
#if __cplusplus < 202002L
#include "Frit needs C++20: compile with -std=c++20 or later"
#elif defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
#include "Frit needs the current ABI of libstdc++: compile without -D_GLIBCXX_USE_CXX11_ABI=0"
#endif
