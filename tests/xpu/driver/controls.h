#pragma once

#include <cstdint>

// What the test driver exports beside Level Zero's tables. A test finds these with `dlsym`.

extern "C" {

/// How often a function, such as `zeMemFree`, has been called.
std::int64_t frit_test_xpu_calls(const char* function);

/// How many objects of a kind, such as `command list`, have been made and not destroyed.
std::int64_t frit_test_xpu_live(const char* kind);

/// Makes a function fail `count` times, after it has worked `skip` more times. Replaces any earlier request.
void frit_test_xpu_fail(const char* function, std::int64_t skip, std::int64_t count);

/// Makes every call from now on fail, as after a hang.
void frit_test_xpu_lose_device();
}
