#pragma once

#include <memory>

#include <frit/transport.h>

#include "devices/communicator.h"

namespace frit::distributed {

std::unique_ptr<devices::Communicator> connect_with_transport(std::shared_ptr<Transport> transport);

}  // namespace frit::distributed
