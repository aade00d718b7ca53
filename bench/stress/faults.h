#pragma once

#include <cstdint>
#include <exception>

#include "bench/stress/ledger.h"
#include "tests/trials/failure_injection.h"

namespace frit::bench::stress {

/// Fails at every kind of site, in short bursts, so that retries and the parts of a divided window fail too.
trials::FailureInjection inject_faults(std::uint64_t seed, Ledger& ledger);

/// Whether the error names an injected fault as its cause.
bool is_injected(const std::exception& error);

}  // namespace frit::bench::stress
