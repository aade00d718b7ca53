#pragma once

#include "fusion/dataflow.h"
#include "ir/target.h"

// Concatenation and padding as index arithmetic. A program assembles a tensor by writing a few pieces into an
// empty or a filled one, which takes a launch for each piece and a trip through memory. Here each such write
// becomes an overlay: a pure `where` of the piece inside its box, and of what lay there before outside it.
// That fuses into its readers as any elementwise op does. The piece's loads get a guard, since they now run
// at points outside it, and cheap ops on the way from those loads come along.

namespace frit::fusion {

void overlay_pieces(Dataflow& flow, const ir::Target& target);

}  // namespace frit::fusion
