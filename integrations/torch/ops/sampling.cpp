#include "support.h"
#include "tables.h"
#include "taps.h"

// `grid_sample`: an image, read at the coordinates that a tensor holds.

namespace torch_frit::ops {
namespace {

enum class Filter : std::uint8_t { linear, nearest, cubic };
enum class Outside : std::uint8_t { zeros, border, reflection };

/// A value, and its derivative by the coordinate that it came from.
struct Sloped {
  Tensor value;
  Tensor slope;
};

/// For every point: one of the elements that it reads along an axis, and that element's weight.
struct Tap {
  Tensor position;
  Tensor is_inside;
  Sloped weight;
};

class Axis {
 public:
  Axis(std::int64_t size, Outside outside, bool aligns_corners)
      : size_(size), outside_(outside), aligns_corners_(aligns_corners) {}

  /// `coordinates` runs from -1 to 1 over the image.
  std::vector<Tap> taps(const Tensor& coordinates, Filter filter) const {
    const double scale = static_cast<double>(aligns_corners_ ? size_ - 1 : size_) / 2;
    const Tensor point = ((coordinates + 1) * scale) + start();
    const Tensor one = ones({}, point.dtype(), point.device());
    if (filter == Filter::nearest) return {tap(round(folded(point).value), {one, one * 0})};

    const Sloped exact = filter == Filter::linear ? folded(point) : Sloped{point, one};
    const Tensor before = floor(exact.value);
    const Tensor past = exact.value - before;
    const Tensor slope = exact.slope * scale;
    if (filter == Filter::linear) return {tap(before, {1 - past, -slope}), tap(before + 1, {past, slope})};

    constexpr double a = -0.75;
    const auto near = [](const Tensor& distance, const Tensor& rate) {
      return Sloped{((((a + 2) * distance) - (a + 3)) * square(distance)) + 1,
                    ((3 * (a + 2) * distance) - (2 * (a + 3))) * distance * rate};
    };
    const auto far = [](const Tensor& distance, const Tensor& rate) {
      return Sloped{a * (distance - 1) * square(distance - 2),
                    a * (distance - 2) * ((3 * distance) - 4) * rate};
    };
    const auto at = [&](int step, const Sloped& weight) { return tap(folded(before + step).value, weight); };
    return {at(-1, far(past + 1, slope)), at(0, near(past, slope)), at(1, near(1 - past, -slope)),
            at(2, far(2 - past, -slope))};
  }

 private:
  double start() const { return aligns_corners_ ? 0 : -0.5; }

  Sloped folded(const Tensor& point) const {
    Sloped result = {point, ones({}, point.dtype(), point.device())};
    if (outside_ == Outside::zeros) return result;
    if (outside_ == Outside::reflection && size_ > 1) {
      const auto span = static_cast<double>(aligns_corners_ ? size_ - 1 : size_);
      // Rounded as the CPU does, since the gradient jumps at each element's edge.
      const Tensor phase = fmod(abs(point - start()), 2 * span);
      const Tensor is_upright = phase < span;
      result = {where(is_upright, phase, (2 * span) - phase) + start(),
                where((point >= start()) == is_upright, result.slope, -1)};
    }
    return {clamp(result.value, 0, size_ - 1),
            where((result.value > 0) & (result.value < size_ - 1), result.slope, 0)};
  }

  Tap tap(const Tensor& position, const Sloped& weight) const {
    const Tensor is_inside = (position >= 0) & (position < size_);
    return {cast(where(is_inside, position, 0), DType::i64), is_inside, weight};
  }

  std::int64_t size_;
  Outside outside_;
  bool aligns_corners_;
};

/// A tap from each axis, for points that lie as `[batch, 1, points]`.
struct Corner {
  Corner extended(const Tap& tap, std::int64_t size) const {
    Corner next = {(position * size) + tap.position,
                   is_inside & tap.is_inside,
                   weight * tap.weight.value,
                   {weight * tap.weight.slope}};
    for (const Tensor& slope : slopes) next.slopes.push_back(slope * tap.weight.value);
    return next;
  }

  Tensor read(const Tensor& image) const {
    return where(is_inside, gather(flatten(image, 2), 2, position), 0);
  }

  Tensor position;  ///< In the plane.
  Tensor is_inside;
  Tensor weight;
  Tensors slopes;  ///< Of the weight. As in the grid, the last axis comes first.
};

std::vector<Corner> corners_of(int rank, const Tensor& image, const Tensor& grid, int filter, int outside,
                               bool aligns_corners) {
  require(first_spatial_axis(image.shape(), rank) == 2 && grid.rank() == image.rank() &&
              grid.size(0) == image.size(0) && grid.size(-1) == rank && is_float(grid.dtype()),
          "the grid does not fit the image");
  require(filter >= 0 && filter <= (rank == 2 ? 2 : 1) && outside >= 0 && outside <= 2,
          "the mode is unknown");
  const Tensor points = unsqueeze(flatten(grid, 1, rank), 1);
  const Device device = image.device();
  std::vector<Corner> corners = {
      {zeros({}, DType::i64, device), ones({}, DType::boolean, device), ones({}, image.dtype(), device)}};
  for (int i = 0; i < rank; ++i) {
    const std::int64_t size = image.size(2 + i);
    const std::vector<Tap> taps =
        Axis(size, Outside(outside), aligns_corners).taps(select(points, -1, rank - 1 - i), Filter(filter));
    for (const Corner& outer : std::exchange(corners, {})) {
      for (const Tap& tap : taps) corners.push_back(outer.extended(tap, size));
    }
  }
  return corners;
}

template <int rank>
Tensor sample(const Tensor& image, const Tensor& grid, int filter, int outside, bool aligns_corners) {
  Tensor total = zeros({}, image.dtype(), image.device());
  for (const Corner& corner : corners_of(rank, image, grid, filter, outside, aligns_corners)) {
    total = total + (corner.read(image) * corner.weight);
  }
  return reshape(total, joined(part_of(image.shape(), 0, 2), part_of(grid.shape(), 1, rank + 1)));
}

template <int rank>
Tensors sample_backward(const Tensor& gradient, const Tensor& image, const Tensor& grid, int filter,
                        int outside, bool aligns_corners) {
  const Tensor of_points = flatten(gradient, 2);
  const Tensor of_image = zeros_like(image);
  Tensors of_axes(rank, zeros({}, image.dtype(), image.device()));
  for (const Corner& corner : corners_of(rank, image, grid, filter, outside, aligns_corners)) {
    scatter_add(flatten(of_image, 2), 2, corner.position,
                where(corner.is_inside, of_points * corner.weight, 0));
    const Tensor of_weight = sum(corner.read(image) * of_points, 1, true);
    for (int i = 0; i < rank; ++i) of_axes[i] = of_axes[i] + (of_weight * corner.slopes[i]);
  }
  return {of_image, reshape(stack(of_axes, -1), grid.shape())};
}

}  // namespace

Table sampling_ops() {
  return {
      on_floats("grid_sampler_2d", sample<2>),
      on_floats("grid_sampler_3d", sample<3>),
      on_floats("grid_sampler_2d_backward", sample_backward<2>),
      on_floats("grid_sampler_3d_backward", sample_backward<3>),
  };
}

}  // namespace torch_frit::ops
