#include "fusion/rewrite/images.h"

#include <bit>

#include "support/arithmetic.h"

namespace frit::fusion {
namespace {

Size least_stride(const Space& space, AxisMask axes, const Affine& at) {
  return abs(at.strides[space.by_stride(axes, at).back()]);
}

/// Those of `axes` that lie within one channel.
AxisMask within_a_channel(const Space& space, AxisMask axes, AxisMask channels, const Affine& at) {
  AxisMask within = 0;
  for (const int axis : list_axes(channels != 0 ? axes : 0)) {
    if (abs(at.strides[axis]) < least_stride(space, channels, at)) within |= 1U << axis;
  }
  return within;
}

}  // namespace

ImageAxes ImageAxes::of_channels_last(const Node& node) {
  const Space& space = node.space;
  if (std::popcount(space.outer()) < 2) return {};
  const int last = last_bit(space.outer());
  ImageAxes axes;
  for (const Input& input : node.inputs) {
    if (input.kind != Input::Kind::memory || input.at.strides[last] == 0) continue;
    const int channels = space.by_stride(space.all(), input.at).back();
    if (channels >= last || input.at.strides[channels] != 1) return {};
    axes = {space.all() & ~low_bits(channels + 1), low_bits(channels)};
  }
  return axes;
}

std::optional<Interleaving> ImageAxes::interleaving_for(const Space& space, const Affine& at, Size bytes,
                                                        DType dtype, int min_channels) const {
  const AxisMask varying = space.all() & ~at.broadcast_axes();
  const AxisMask channels = channels_of(space, at);
  const AxisMask own_pixels = varying & pixels;
  if (own_pixels == 0 || within_a_channel(space, own_pixels, channels, at) != own_pixels) return std::nullopt;
  const Size area = least_stride(space, channels, at);
  const Size image =
      (varying & images) != 0 ? least_stride(space, varying & images, at) : bytes / size_of(dtype);
  if (image < area * min_channels || image % area != 0 || bytes % (image * size_of(dtype)) != 0) {
    return std::nullopt;
  }
  return Interleaving{image / area, area, dtype};
}

std::optional<Convolution> Convolution::of(const Node& node, const ir::Target& target) {
  if (node.code != OpCode::contract || target.min_interleaved_channels == 0) return std::nullopt;
  const Space& space = node.space;
  const auto varying = [&](const Affine& at) { return space.all() & ~at.broadcast_axes(); };
  for (const int which : {0, 1}) {
    const Affine& image = node.inputs[which].at;
    const Affine& other = node.inputs[1 - which].at;
    const AxisMask windows = space.overlapping_axes(image);
    if (windows == 0) continue;

    // The other two tensors play the same part, but that a window has fewer taps than positions.
    const bool gives_weights = space.count(windows & space.outer()) < space.count(windows & space.inner);
    const Affine& weights = gives_weights ? node.result : other;
    const Affine& output = gives_weights ? other : node.result;
    const AxisMask channels = varying(weights) & ~windows;
    const AxisMask rest = varying(image) & varying(output) & ~varying(weights);
    const AxisMask pixels = windows | within_a_channel(space, rest, channels & varying(image), image) |
                            within_a_channel(space, rest, channels & varying(output), output);
    ImageAxes axes = {pixels, rest & ~pixels};
    // The colours of a first layer are too few, so the weight's gradient has them among its taps.
    const AxisMask colours = channels & ~varying(output);
    if (gives_weights && space.count(colours) < target.min_interleaved_channels) axes.pixels |= colours;
    const AxisList lanes = space.by_stride(axes.channels_of(space, node.result), node.result);
    return Convolution{axes, which, gives_weights,
                       !lanes.empty() && space.extents[lanes.back()] >= target.min_interleaved_channels};
  }
  return std::nullopt;
}

}  // namespace frit::fusion
