#pragma once

/// Marks a declaration that the shared library exports.
#define FRIT_API __attribute__((visibility("default")))
