#include <cmath>
#include <limits>

#include <frit/creation.h>
#include <frit/linalg.h>
#include <frit/nn.h>
#include <frit/reductions.h>
#include <frit/views.h>

#include "ir/layout.h"
#include "ops/primitives.h"

namespace frit {
namespace {

constexpr double hidden_score = -std::numeric_limits<double>::infinity();

/// The shape of the scores, once the operands are known to fit together.
Dims score_shape(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask) {
  for (const Tensor* x : {&query, &key, &value}) ops::require_defined("attention", *x);
  const auto reject = [&](std::string_view reason) {
    fail("attention: cannot attend with query {}, key {} and value {}: {}", to_string(query), to_string(key),
         to_string(value), reason);
  };
  const int rank = query.rank();
  if (rank < 2 || key.rank() != rank || value.rank() != rank) reject("they must share a rank of at least 2");
  if (query.size(-1) != key.size(-1)) reject("queries and keys differ in width");
  for (int axis = 0; axis < rank - 1; ++axis) {
    if (key.size(axis) != value.size(axis)) reject("keys and values may differ only in width");
  }
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (key.size(axis) == query.size(axis) || key.size(axis) == 1) continue;
    if (axis != rank - 3) reject("their batch sizes differ");
    if (key.size(axis) == 0 || query.size(axis) % key.size(axis) != 0) {
      reject("the query heads are not a multiple of the key heads");
    }
  }
  Dims shape = query.shape();
  shape[rank - 1] = key.size(-2);
  if (mask.defined() && (is_integer(mask.dtype()) || !ir::broadcasts_to(mask.shape(), shape))) {
    fail("attention: the mask {} must hold booleans or floats, and broadcast to {}", to_string(mask),
         to_string(shape));
  }
  return shape;
}

/// Views `[.., heads, a, b]` as `[.., groups, heads / groups, a, b]`.
Tensor group_heads(const Tensor& x, std::int64_t groups) {
  Dims shape = x.shape();
  shape[x.rank() - 3] /= groups;
  shape.insert(x.rank() - 3, groups);
  return reshape(x, shape);
}

Tensor hide_later_keys(const Tensor& scores) {
  const std::int64_t queries = scores.size(-2);
  const std::int64_t keys = scores.size(-1);
  const DType dtype = ops::position_dtype(queries + keys);
  const Tensor last_visible = ops::iota({queries, 1}, dtype, scores.device()) + (keys - queries);
  return where(arange(keys, dtype, scores.device()) <= last_visible, scores, hidden_score);
}

/// The parts of a softmax whose rows with nothing visible give zeros. Any other row has a finite peak and a
/// total of at least 1, so the two floors leave it alone.
struct Softmax {
  explicit Softmax(const Tensor& scores) {
    const double lowest = scores.dtype() == DType::f64 ? std::numeric_limits<double>::lowest()
                                                       : std::numeric_limits<float>::lowest();
    // With no keys there is no maximum, but a sum has its shape.
    peak = scores.size(-1) == 0 ? sum(scores, -1, true) + lowest : maximum(max(scores, -1, true), lowest);
    weights = exp(scores - peak);
    total = maximum(sum(weights, -1, true), 1);
  }

  Tensor peak;
  Tensor weights;
  Tensor total;
};

Attended attend(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                const AttentionOptions& options, bool with_log_sum_exp) {
  const DType result = ops::real_dtype(promote(query.dtype(), promote(key.dtype(), value.dtype())));
  const DType dtype = ops::working_dtype(result);
  const PrecisionGuard precision(result);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  Tensor scores = matmul(*ops::Converted(query, dtype), transpose(*ops::Converted(key, dtype))) * scale;
  if (mask.defined()) {
    scores =
        is_float(mask.dtype()) ? scores + *ops::Converted(mask, dtype) : where(mask, scores, hidden_score);
  }
  if (options.causal && query.size(-2) > 1) scores = hide_later_keys(scores);
  const auto [peak, weights, total] = Softmax(scores);
  return {ops::rounded(matmul(weights * reciprocal(total), *ops::Converted(value, dtype)), result),
          with_log_sum_exp ? squeeze(peak + log(total), -1) : Tensor()};
}

Attended attend_in_groups(const Tensor& query, const Tensor& key, const Tensor& value,
                          const AttentionOptions& options, bool with_log_sum_exp) {
  const Dims scores = score_shape(query, key, value, options.mask);
  const std::int64_t groups = key.rank() > 2 ? key.size(-3) : 1;
  if (groups == 1 || groups == query.size(-3))
    return attend(query, key, value, options.mask, options, with_log_sum_exp);

  const Tensor mask = options.mask.defined() ? group_heads(expand(options.mask, scores), groups) : Tensor();
  const auto [output, log_sum_exp] = attend(group_heads(query, groups), unsqueeze(key, -3),
                                            unsqueeze(value, -3), mask, options, with_log_sum_exp);
  return {flatten(output, -4, -3), with_log_sum_exp ? flatten(log_sum_exp, -3, -2) : Tensor()};
}

}  // namespace

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options) {
  return attend_in_groups(query, key, value, options, false).output;
}

Attended attention_with_log_sum_exp(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  return attend_in_groups(query, key, value, options, true);
}

}  // namespace frit
