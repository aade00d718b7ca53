#pragma once

#include "bench/stress/ledger.h"
#include "bench/stress/round.h"

namespace frit::bench::stress {

/// Does one thread's part of a round. It leaves work queued and results unread, for other threads to find.
void work(Round& round, int thread, bool expects_faults, Ledger& ledger);

/// Waits for all of the round's devices, and checks the results that are left.
void clear_up(Round& round, bool expects_faults, Ledger& ledger);

}  // namespace frit::bench::stress
