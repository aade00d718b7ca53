#pragma once

#include <memory>

#include "devices/backend.h"
#include "devices/cuda/launcher.h"

namespace frit::devices::cuda {

/// `Backend::begin_graph`. The graph refers to the launcher.
std::unique_ptr<Graph> begin_graph(Launcher& launcher, Rail rail);

}  // namespace frit::devices::cuda
