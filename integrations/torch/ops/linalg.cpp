#include <frit/linalg.h>
#include <frit/nn.h>

#include "support.h"
#include "tables.h"
#include "triangle.h"

namespace torch_frit::ops {
namespace {

using Multiply = Tensor (*)(const Tensor&, const Tensor&);

template <int left_rank, int right_rank, Multiply multiply = unrounded_matmul>
Tensor product(const Tensor& a, const Tensor& b) {
  require(a.rank() == left_rank && b.rank() == right_rank, "the ranks do not fit");
  require(left_rank < 3 || a.size(0) == b.size(0), "the batch sizes differ");
  require_same_dtype(a, {&b});
  return multiply(a, b);
}

/// `beta * addend + alpha * term`, not yet rounded. A `beta` of 0 hides NaNs.
Tensor blend(const Tensor& addend, const Tensor& term, Scalar beta, Scalar alpha) {
  require(broadcast_shape(addend.shape(), term.shape()) == term.shape(), "the addend does not broadcast");
  require(is_float(term.dtype()) ||
              (is_integer(term.dtype()) && !is_float(beta.dtype()) && !is_float(alpha.dtype())),
          "the factors are not of its kind");
  for (const Scalar factor : {alpha, beta}) require_like_elements(factor, term.dtype());
  Tensor scaled = alpha.as<double>() == 1 ? term : term * alpha;
  if (beta.as<double>() == 0) return scaled;
  return scaled + (beta.as<double>() == 1 ? addend : unrounded(addend) * beta);
}

Tensor rounded_like(Tensor total, const Tensor& model) {
  return total.dtype() == model.dtype() ? std::move(total) : cast(total, model.dtype());
}

template <Multiply multiply>
Tensor added_to(const Tensor& addend, const Tensor& a, const Tensor& b, Scalar beta, Scalar alpha) {
  require_same_dtype(addend, {&a, &b});
  return rounded_like(blend(addend, multiply(a, b), beta, alpha), addend);
}

Tensor summed_products(const Tensor& a, const Tensor& b) {
  require(a.rank() == 3 && b.rank() == 3 && a.size(0) == b.size(0) && a.size(2) == b.size(1),
          "the shapes do not fit");
  return product<2, 2>(flatten(transpose(a, 0, 1), 1), flatten(b, 0, 1));
}

Tensor product_of_bytes(const Tensor& a, const Tensor& b) {
  require((a.dtype() == DType::i8 || a.dtype() == DType::u8) && b.dtype() == DType::i8, "it needs bytes");
  return product<2, 2>(cast(a, DType::i32), cast(b, DType::i32));
}

Tensor outer_product(const Tensor& a, const Tensor& b) {
  require(a.rank() == 1 && b.rank() == 1, "it needs vectors");
  return unsqueeze(unrounded(a), 1) * b;
}

Tensor cross(const Tensor& a, const Tensor& b, std::int64_t dimension) {
  const int axis = axis_of(a, dimension);
  require(a.rank() == b.rank() && a.size(axis) == 3 && b.size(axis) == 3, "it needs triples");
  require_same_dtype(a, {&b});
  Tensors components;
  for (int i = 0; i < 3; ++i) {
    const auto next = [&](const Tensor& x, int places) {
      return unrounded(select(x, axis, (i + places) % 3));
    };
    components.push_back(rounded_like((next(a, 1) * next(b, 2)) - (next(a, 2) * next(b, 1)), a));
  }
  return stack(components, axis);
}

/// `[.., rows of a, rows of b, columns]`.
Tensor differences(const Tensor& a, const Tensor& b) {
  require(a.rank() >= 2 && b.rank() >= 2 && a.size(-1) == b.size(-1), "the rows differ in length");
  return unsqueeze(a, -2) - unsqueeze(b, -3);
}

Tensor distances(const Tensor& a, const Tensor& b, double order) {
  require(order >= 0, "the order is negative");
  return norm_of(differences(a, b), a.size(-1) == 0 ? 1 : order, -1, false);
}

Tensor distances_backward(const Tensor& gradient, const Tensor& a, const Tensor& b, double order,
                          const Tensor& result) {
  const Tensor steps = differences(a, b);
  const Tensor lengths = unsqueeze(result, -1);
  Tensor slopes = sign(steps);
  if (order == 2) {
    slopes = steps / lengths;
  } else if (order != 1) {
    slopes = slopes * (order == infinity ? abs(steps) == lengths : pow(abs(steps) / lengths, order - 1));
  }
  return sum(where((steps == 0) | (order == 0), 0, slopes * unsqueeze(gradient, -1)), -2);
}

Tensor pairwise_distances(const Tensor& x, double order) {
  require(x.rank() == 2, "it needs a matrix");
  const Tensors pairs = upper_triangle(x.size(0), x.size(0), 1, x.device());
  const Tensor steps = index_select(x, 0, pairs[0]) - index_select(x, 0, pairs[1]);
  return norm_of(steps, x.size(1) == 0 ? 1 : order, 1, false);
}

Dims other_axes(const Tensor& x, std::int64_t dimension) {
  require(x.rank() > 0, "it has no dimension");
  Dims axes = axis_range(0, x.rank());
  axes.erase(axis_of(x, dimension));
  return axes;
}

Tensor renormalize(const Tensor& x, double order, std::int64_t dimension, double limit) {
  require(order > 0 && limit >= 0 && x.rank() > 1, "it needs slices, and a positive order and limit");
  const Tensor norms = norm_of(x, order, other_axes(x, dimension), true);
  return x * where(norms > limit, limit / (norms + 1e-7), 1);
}

Tensors weight_norm(const Tensor& direction, const Tensor& length, std::int64_t dimension) {
  const Tensor norms = norm_of(widened(direction), 2, other_axes(direction, dimension), true);
  return {cast(direction * (reshape(length, norms.shape()) / norms), direction.dtype()),
          reshape(norms, length.shape())};
}

Tensors weight_norm_backward(const Tensor& gradient, const Tensor& direction, const Tensor& length,
                             const Tensor& saved_norms, std::int64_t dimension) {
  const Tensor overlap = sum(widened(gradient) * direction, other_axes(direction, dimension), true);
  const Tensor norms = reshape(saved_norms, overlap.shape());
  const Tensor across = gradient - (direction * (overlap / square(norms)));
  return {cast(across * (reshape(length, norms.shape()) / norms), direction.dtype()),
          cast(reshape(overlap / norms, length.shape()), length.dtype())};
}

}  // namespace

Table linalg_ops() {
  using In = const Tensor&;
  return {
      {"dot vdot", product<1, 1, matmul>},
      {"mv", product<2, 1, matmul>},
      {"mm", product<2, 2, matmul>},
      {"bmm", product<3, 3, matmul>},
      {"_int_mm", product_of_bytes},
      {"addmv", added_to<product<2, 1>>},
      {"addmm", added_to<product<2, 2>>},
      {"baddbmm", added_to<product<3, 3>>},
      {"addbmm", added_to<summed_products>},
      {"addr", added_to<outer_product>, Strides::like_first},
      {"_addmm_activation",
       [](In addend, In a, In b, Scalar beta, Scalar alpha, bool uses_gelu) {
         require_same_dtype(addend, {&a});
         const Tensor total = blend(addend, product<2, 2>(a, b), beta, alpha);
         return rounded_like(uses_gelu ? gelu(total) : relu(total), a);
       }},
      {"linalg_cross", cross},
      on_floats("_cdist_forward", distances),
      on_floats("_cdist_backward", distances_backward),
      on_floats("_pdist_forward", pairwise_distances),
      on_floats("renorm", renormalize),
      {"_weight_norm_interface", weight_norm},
      {"_weight_norm_interface_backward", weight_norm_backward},
  };
}

}  // namespace torch_frit::ops
