#include <algorithm>

#include <frit/client.h>
#include <frit/creation.h>
#include <frit/sharding.h>
#include <frit/views.h>

#include "support/error.h"

namespace frit {
namespace {

/// A shard, and the index in the whole tensor of its first element.
struct Piece {
  Tensor tensor;
  Dims origin;
};

void check(std::string_view call, const Sharding& sharding, int rank) {
  if (sharding.devices.empty()) fail("{}: the sharding has no device", call);
  if (sharding.axis && (*sharding.axis < 0 || *sharding.axis >= rank)) {
    fail("{}: a tensor of rank {} cannot be split on axis {}", call, rank, *sharding.axis);
  }
}

/// The pieces that make up the whole, and its shape.
std::pair<std::vector<Piece>, Dims> pieces_of(std::string_view call, const ShardedTensor& whole) {
  const auto& [sharding, shards] = whole;
  check(call, sharding, shards.empty() ? max_rank : shards[0].rank());
  if (shards.size() != sharding.devices.size()) {
    fail("{}: there are {} shards for {} devices", call, shards.size(), sharding.devices.size());
  }
  std::vector<Piece> pieces;
  Dims shape = shards[0].shape();
  Dims origin = Dims::filled(shape.size(), 0);
  for (const Tensor& shard : shards) {
    if (sharding.axis && shard.rank() == shape.size()) shape[*sharding.axis] = shard.size(*sharding.axis);
    if (shard.shape() != shape || shard.dtype() != shards[0].dtype()) {
      fail("{}: the shards {} and {} do not fit together", call, to_string(shards[0]), to_string(shard));
    }
    pieces.push_back({shard, origin});
    if (sharding.axis) origin[*sharding.axis] += shape[*sharding.axis];
  }
  if (sharding.axis) shape[*sharding.axis] = origin[*sharding.axis];
  return {pieces, shape};
}

void copy_overlap(const Piece& from, const Piece& to) {
  Tensor source = from.tensor;
  Tensor target = to.tensor;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const std::int64_t start = std::max(from.origin[axis], to.origin[axis]);
    const std::int64_t stop =
        std::min(from.origin[axis] + source.size(axis), to.origin[axis] + target.size(axis));
    if (start >= stop) return;
    source = slice(source, axis, start - from.origin[axis], stop - from.origin[axis]);
    target = slice(target, axis, start - to.origin[axis], stop - to.origin[axis]);
  }
  assign(target, to_device(source, target.device()));
}

ShardedTensor lay_out(std::string_view call, const ShardedTensor& whole, const Sharding& sharding) {
  const auto [pieces, shape] = pieces_of(call, whole);
  check(call, sharding, shape.size());
  ShardedTensor result = {sharding, {}};
  const std::int64_t count = std::ssize(sharding.devices);
  Dims origin = Dims::filled(shape.size(), 0);
  for (std::int64_t i = 0; i < count; ++i) {
    const Device device = sharding.devices[i];
    Dims size = shape;
    if (sharding.axis) size[*sharding.axis] = (shape[*sharding.axis] + count - 1 - i) / count;
    const Piece target = {result.shards.emplace_back(empty(size, pieces[0].tensor.dtype(), device)), origin};
    if (whole.sharding.axis) {
      for (const Piece& piece : pieces) copy_overlap(piece, target);
    } else {
      const auto nearby =
          std::ranges::find(pieces, device, [](const Piece& piece) { return piece.tensor.device(); });
      copy_overlap(nearby != pieces.end() ? *nearby : pieces[0], target);
    }
    if (sharding.axis) origin[*sharding.axis] += size[*sharding.axis];
  }
  return result;
}

}  // namespace

ShardedTensor shard(const Tensor& tensor, const Sharding& sharding) {
  return lay_out("shard", {{.devices = {tensor.device()}}, {tensor}}, sharding);
}

ShardedTensor reshard(const ShardedTensor& tensor, const Sharding& sharding) {
  if (equal_ignoring_metadata(tensor.sharding, sharding)) return {sharding, tensor.shards};
  return lay_out("reshard", tensor, sharding);
}

Tensor unshard(const ShardedTensor& tensor, Device device) {
  return lay_out("unshard", tensor, {.devices = {device}}).shards[0];
}

}  // namespace frit
