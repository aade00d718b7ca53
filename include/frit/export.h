#pragma once

#include <frit/version.h>

/// Marks a declaration that the shared library exports.
#define FRIT_API __attribute__((visibility("default")))
