#pragma once

#include <memory>
#include <span>

#include "devices/backend.h"
#include "devices/cuda/launcher.h"

namespace frit::devices::cuda {

/// `Backend::capture`. The graph refers to the launcher.
std::unique_ptr<Graph> capture_graph(Launcher& launcher, Lane lane, std::span<const Launch> launches);

}  // namespace frit::devices::cuda
