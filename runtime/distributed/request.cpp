#include "runtime/distributed/request.h"

#include <fmt/core.h>

#include "ir/print.h"

namespace frit::distributed {

using devices::Collective;

std::string_view Description::name() const {
  constexpr std::array names = {"all_reduce",     "broadcast",  "all_gather",
                                "reduce_scatter", "all_to_all", "barrier"};
  return names.at(static_cast<std::size_t>(collective));
}

std::string Description::text() const {
  constexpr std::array reductions = {"sum", "mean", "min", "max"};
  if (collective == Collective::barrier) return "barrier()";
  const std::string type = ir::type_text(dtype, shape);
  if (collective == Collective::all_gather || collective == Collective::all_to_all)
    return fmt::format("{}({})", name(), type);
  if (collective == Collective::broadcast) return fmt::format("{}({}, root {})", name(), type, root);
  return fmt::format("{}({}, {})", name(), type, reductions.at(static_cast<std::size_t>(reduction)));
}

}  // namespace frit::distributed
