#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/distributed/request.h"

// Before data moves, the ranks compare what they are about to do. That is what turns a mismatch into an
// error, and lets one rank end a call earlier than the others would.

namespace frit::distributed {

/// For each local rank, its next requests, all ready and equally many.
using Offers = std::vector<std::vector<std::shared_ptr<Request>>>;

/// The collectives that every rank has offered, and for each why it cannot run, if a rank's input has failed.
/// Throws `DeviceError` if the ranks disagree.
std::vector<std::optional<std::string>> agree(const Offers& offers, devices::Communicator& communicator,
                                              Deadline deadline);

}  // namespace frit::distributed
