#pragma once

// The whole public API, but for `format.h` and `xpu.h`.

// IWYU pragma: begin_exports
#include <frit/client.h>
#include <frit/collectives.h>
#include <frit/convolution.h>
#include <frit/creation.h>
#include <frit/elementwise.h>
#include <frit/event.h>
#include <frit/explain.h>
#include <frit/graph_config.h>
#include <frit/graphs.h>
#include <frit/indexing.h>
#include <frit/introspection.h>
#include <frit/linalg.h>
#include <frit/logging.h>
#include <frit/nn.h>
#include <frit/precision.h>
#include <frit/printing.h>
#include <frit/profiler.h>
#include <frit/quantized.h>
#include <frit/random.h>
#include <frit/recorded_function.h>
#include <frit/reductions.h>
#include <frit/resources.h>
#include <frit/sharding.h>
#include <frit/sorting.h>
#include <frit/threads.h>
#include <frit/transport.h>
#include <frit/version.h>
#include <frit/views.h>
// IWYU pragma: end_exports
