#include <algorithm>
#include <functional>

#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

Tensor join(const Tensors& tensors, std::int64_t dimension) {
  require(!tensors.empty(), "there is nothing to join");
  DType dtype = tensors[0].dtype();
  Tensors parts;
  parts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    dtype = promote(dtype, tensor.dtype());
    // An empty vector may be joined to anything.
    if (tensor.shape() != Dims{0}) parts.push_back(tensor);
  }
  if (parts.empty()) return empty({0}, dtype, tensors[0].device());
  Tensor whole = concatenate(parts, axis_of(parts[0], dimension));
  return whole.dtype() == dtype ? whole : cast(whole, dtype);
}

/// Torch lists the amounts in pairs, from the last axis backwards.
struct Margins {
  explicit Margins(const Integers& amounts) {
    require(amounts.size() % 2 == 0, "the amounts are not in pairs");
    for (auto pair = std::ssize(amounts) - 2; pair >= 0; pair -= 2) {
      before.push_back(amounts[pair]);
      after.push_back(amounts[pair + 1]);
    }
  }

  Dims before;
  Dims after;
};

Tensor pad_with(const Tensor& x, const Integers& amounts, Scalar value) {
  const auto [before, after] = Margins(amounts);
  if (is_integer(x.dtype())) require_filler(value, x.dtype());
  return pad(x, before, after, value);
}

template <PadMode mode>
Tensor pad_edges(const Tensor& x, const Integers& amounts) {
  const auto [before, after] = Margins(amounts);
  const int first = x.rank() - before.size();
  require(first == 1 || first == 2, "it needs channels, and at most a batch");
  for (int i = 0; i < before.size(); ++i) {
    const std::int64_t size = x.size(first + i);
    require(size + before[i] + after[i] > 0, "nothing is left");
    require(mode != PadMode::reflect || std::max(before[i], after[i]) < size, "the padding is too wide");
  }
  return pad(x, before, after, mode);
}

Dims not_below_zero(Dims amounts) {
  for (std::int64_t& amount : amounts) amount = std::max<std::int64_t>(amount, 0);
  return amounts;
}

template <PadMode mode>
Tensor pad_edges_backward(const Tensor& gradient, const Tensor& x, const Integers& amounts) {
  const auto [before, after] = Margins(amounts);
  // The margins are added into a copy of the middle, with zeros for what was cropped.
  const Dims starts = not_below_zero(before);
  const Dims ends = not_below_zero(after);
  const auto lost = [](Dims amounts, const Dims& added) {
    std::ranges::transform(added, amounts, amounts.begin(), std::minus());
    return amounts;
  };
  Tensor result = pad(gradient, lost(before, starts), lost(after, ends));
  for (int i = 0; i < before.size(); ++i) {
    const int axis = axis_of(x, i - before.size());
    const std::int64_t end = starts[i] + x.size(axis);
    require(result.size(axis) == end + ends[i], "the gradient has the wrong shape");
    const Tensor middle = slice(result, axis, starts[i], end);
    const Tensor sources = pad(arange(x.size(axis), DType::i64, x.device()), {starts[i]}, {ends[i]}, mode);
    for (const auto& [start, stop] : {std::pair<std::int64_t, std::int64_t>(0, starts[i]), {end, to_end}}) {
      scatter_add(middle, axis, along(slice(sources, 0, start, stop), axis, x.rank()),
                  slice(result, axis, start, stop));
    }
    result = middle;
  }
  return result;
}

Tensor flip_all(const Tensor& x, const Dims& dimensions) {
  Tensor result = at_least_1d(x);
  std::uint32_t seen = 0;
  for (const std::int64_t dimension : dimensions) {
    const int axis = axis_of(x, dimension);
    require((std::exchange(seen, seen | (1U << axis)) & (1U << axis)) == 0, "a dimension is repeated");
    result = flip(result, axis);
  }
  return reshape(result, x.shape());
}

Tensor roll(const Tensor& x, const Dims& shifts, const Dims& dimensions) {
  if (dimensions.empty() && shifts.size() == 1) return reshape(roll(flatten(x), shifts, {0}), x.shape());
  require(!shifts.empty() && shifts.size() == dimensions.size(), "each dimension needs a shift");
  Tensor result = x;
  for (int i = 0; i < shifts.size() && x.element_count() > 0; ++i) {
    const int axis = axis_of(x, dimensions[i]);
    const std::int64_t cut = -(shifts[i] % x.size(axis));
    result = concatenate({slice(result, axis, cut), slice(result, axis, 0, cut)}, axis);
  }
  return result;
}

Tensor pixel_shuffle(const Tensor& x, std::int64_t factor) {
  const Dims batch = part_of(x.shape(), 0, x.rank() - 3);
  require(factor > 0 && x.size(-3) % factor == 0 && x.size(-3) / factor % factor == 0,
          "the factor does not fit");
  const std::int64_t channels = x.size(-3) / factor / factor;
  const Tensor cells = reshape(x, {product_of(batch) * channels, factor, factor, x.size(-2), x.size(-1)});
  return reshape(permute(cells, {0, 3, 1, 4, 2}),
                 joined(batch, {channels, x.size(-2) * factor, x.size(-1) * factor}));
}

Tensor pixel_unshuffle(const Tensor& x, std::int64_t factor) {
  const Dims batch = part_of(x.shape(), 0, x.rank() - 3);
  require(factor > 0 && x.size(-2) % factor == 0 && x.size(-1) % factor == 0, "the factor does not fit");
  const std::int64_t height = x.size(-2) / factor;
  const std::int64_t width = x.size(-1) / factor;
  const Tensor cells = reshape(x, {product_of(batch) * x.size(-3), height, factor, width, factor});
  return reshape(permute(cells, {0, 2, 4, 1, 3}),
                 joined(batch, {x.size(-3) * factor * factor, height, width}));
}

Tensor channel_shuffle(const Tensor& x, std::int64_t groups) {
  require(x.rank() > 2 && groups > 0 && x.size(1) % groups == 0, "the groups do not fit");
  const Dims shape = {x.size(0), groups, x.size(1) / groups, product_of(part_of(x.shape(), 2, x.rank()))};
  return reshape(transpose(reshape(x, shape), 1, 2), x.shape());
}

}  // namespace

Table joining_ops() {
  constexpr Strides image = Strides::channels_last_if_given;
  return {
      Lowering("cat", join, image).moving({0}),
      Lowering("constant_pad_nd", pad_with, image).moving({0, 2}),
      {"reflection_pad1d reflection_pad2d reflection_pad3d", pad_edges<PadMode::reflect>, image},
      {"replication_pad1d replication_pad2d replication_pad3d", pad_edges<PadMode::replicate>, image},
      on_floats("reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward",
                pad_edges_backward<PadMode::reflect>),
      on_floats("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
                pad_edges_backward<PadMode::replicate>),
      Lowering("repeat", frit::repeat).moving({0}),
      Lowering("flip", flip_all, Strides::like_first).moving({0}),
      Lowering("roll", roll).moving({0}),
      {"tril", frit::tril},
      {"triu", frit::triu},
      {"narrow_copy",
       [](const Tensor& x, std::int64_t dimension, std::int64_t start, std::int64_t length) {
         const Tensor rest = slice(x, axis_of(x, dimension), start);
         require(start >= -x.size(axis_of(x, dimension)) && start <= x.size(axis_of(x, dimension)),
                 "the start is out of range");
         return leading_block(rest, resized(x.shape(), axis_of(x, dimension), length));
       }},
      {"pixel_shuffle", pixel_shuffle, image},
      {"pixel_unshuffle", pixel_unshuffle, image},
      {"channel_shuffle native_channel_shuffle", channel_shuffle, image},
  };
}

}  // namespace torch_frit::ops
