#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "devices/cpu/tile_map.h"

namespace frit::devices::cpu {

/// One input of a contraction.
struct Factor {
  /// Set if it is nothing but this load.
  std::optional<ir::Instruction> bare_load;
  /// Whether its neighbours in memory lie along the inner axes, as opposed to its own outer one.
  bool runs_along_depth = false;
  /// Writes it to a tile in the direction that it runs. Absent if the bare load always serves.
  std::optional<TileMap> pack;
};

/// A contraction kernel taken apart.
struct ContractionParts {
  explicit ContractionParts(const ir::Kernel& kernel);

  struct NamedMap {
    std::string_view name;
    TileMap* map;
  };
  /// Those that have to be compiled.
  std::vector<NamedMap> maps();

  ir::ValueId reduction;
  Factor left;
  Factor right;
  TileMap epilogue;
};

}  // namespace frit::devices::cpu
