#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <frit/device.h>
#include <frit/export.h>
#include <frit/tensor.h>

namespace frit {

/// How a tensor lies across devices.
struct Sharding {
  std::vector<Device> devices;  ///< One for each shard.
  /// The axis that is split, from 0; without one, each device has the whole tensor. Where the split is
  /// uneven, the first shards are one element longer.
  std::optional<int> axis;
  std::map<std::string, std::string> metadata;  ///< The caller's own.

  friend bool operator==(const Sharding&, const Sharding&) = default;
};

inline bool equal_ignoring_metadata(const Sharding& a, const Sharding& b) {
  return a.devices == b.devices && a.axis == b.axis;
}

struct ShardedTensor {
  Sharding sharding;
  std::vector<Tensor> shards;
};

// These queue copies on the current stream, and do not wait for them.

FRIT_API ShardedTensor shard(const Tensor& tensor, const Sharding& sharding);

/// If the layouts are equal, the result has the same shards and the new metadata.
FRIT_API ShardedTensor reshard(const ShardedTensor& tensor, const Sharding& sharding);

FRIT_API Tensor unshard(const ShardedTensor& tensor, Device device);

}  // namespace frit
