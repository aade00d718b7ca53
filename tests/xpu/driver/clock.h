#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include "tests/xpu/driver/objects.h"

namespace frit::test_driver {

/// For each queue, how many of its commands are known to be over.
struct Clock {
  void merge(const Clock& other) {
    for (const auto& [queue, count] : other.counts) counts[queue] = std::max(counts[queue], count);
  }

  bool covers(const Clock& other) const {
    return std::ranges::all_of(other.counts, [&](const auto& item) {
      const auto found = counts.find(item.first);
      return found != counts.end() && found->second >= item.second;
    });
  }

  std::map<Id, std::int64_t> counts;
};

/// A command as it runs.
struct Moment {
  const Object& context;
  const Device& device;
  const Clock& behind;  ///< What barriers, events and the host's waits have put before it.
  Clock itself;
};

}  // namespace frit::test_driver
