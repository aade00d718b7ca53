#pragma once

#include <cstdint>

namespace frit::ir {

/// A launch's part in a band: a run of launches that can be cut into independent slices.
///
/// The first axis of each is parallel, and its extent is a multiple of the least among them, which is the
/// number of slices. A slice of one launch touches nothing that another slice of any of them writes. So one
/// thread may take a slice through the whole band while its values are in cache, as with one image of a
/// batch through a few layers, or one row of a batch through all the steps of a recurrence.
///
/// It is only an offer. Running the launches one after the other gives the same results.
struct Band {
  static constexpr int max_accesses = 64;

  /// In a band's first launch, the number of launches. Otherwise 0.
  int length = 0;
  /// A bit for each access whose memory holds only values that begin and end within the band. A slice may
  /// use that of a finished slice in place of its own, so long as it does so in all the launches.
  std::uint64_t transient_accesses = 0;
};

}  // namespace frit::ir
