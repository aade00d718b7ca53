#include <cmath>
#include <numbers>

#include <frit/sorting.h>

#include "support.h"
#include "tables.h"

namespace torch_frit::ops {
namespace {

DType draw_dtype(const Tensor& x) { return x.dtype() == DType::f64 ? DType::f64 : DType::f32; }

/// In [0, 1), for each element of `x`.
Tensor fractions(const Tensor& x, Generator& generator) {
  return uniform(generator, x.shape(), draw_dtype(x), x.device());
}

Tensor standard_normals(const Tensor& x, Generator& generator) {
  require(is_float(x.dtype()), "it needs floats");
  return normal(generator, x.shape(), draw_dtype(x), x.device());
}

/// Never 0, so that one can divide by them.
Tensor standard_exponentials(const Tensor& x, Generator& generator) {
  const double least = x.dtype() == DType::f64 ? 0x1p-54 : 0x1p-25;
  return maximum(-log1p(-fractions(x, generator)), least);
}

Tensor draw_uniform(const Tensor& x, double low, double high, Generator& generator) {
  require(is_float(x.dtype()) && low <= high && std::isfinite(high - low), "it needs floats and a range");
  const Tensor values = cast((fractions(x, generator) * (high - low)) + low, x.dtype());
  return where(values == high, low, values);  // Rounding can reach the open end.
}

Tensor draw_normal(const Tensor& x, double mean, double deviation, Generator& generator) {
  require(deviation >= 0, "the deviation is negative");
  return (standard_normals(x, generator) * deviation) + mean;
}

Tensor draw_around(const Tensor& mean, const Tensor& deviation, Generator& generator) {
  require(holds_everywhere(deviation >= 0), "a deviation is negative");
  const Tensor model = expand(mean, broadcast_shape(mean.shape(), deviation.shape()));
  return (standard_normals(model, generator) * deviation) + mean;
}

Tensor draw_bernoulli(const Tensor& x, const Operand& chance, Generator& generator) {
  if (chance.is_scalar()) return bernoulli(generator, x.shape(), chance.scalar().as<double>(), x.device());
  return bernoulli(generator, expand(widened(chance.tensor()), x.shape()));
}

/// One more than the greatest integer that the dtype holds with all those below it.
std::int64_t integer_limit(DType dtype) {
  switch (dtype) {
    case DType::boolean: return 2;
    case DType::bf16: return (1 << 8) + 1;
    case DType::f16: return (1 << 11) + 1;
    case DType::f32: return (1 << 24) + 1;
    case DType::f64: return (std::int64_t{1} << 53) + 1;
    default: break;
  }
  return size_of(dtype) == 8 ? to_end
                             : std::int64_t{1} << ((8 * size_of(dtype)) - int{is_signed_integer(dtype)});
}

Tensor draw_integers(const Tensor& x, std::int64_t low, std::optional<std::int64_t> high,
                     Generator& generator) {
  const std::int64_t end = high.value_or(integer_limit(x.dtype()));
  require(is_integer(x.dtype()) || (end <= integer_limit(x.dtype()) && low > -integer_limit(x.dtype()) &&
                                    (low >= 0 || is_float(x.dtype()))),
          "the range does not fit the dtype");
  return random_integers(generator, x.shape(), low, end, is_integer(x.dtype()) ? x.dtype() : DType::i64,
                         x.device());
}

Tensor draw_permutation(std::int64_t count, Generator& generator, const Tensor& out) {
  require(count <= integer_limit(out.dtype()), "the count does not fit the dtype");
  return cast(argsort(random_integers(generator, {count}, 0, to_end, DType::i64, out.device())), out.dtype());
}

Tensor draw_categories(const Tensor& input, std::int64_t count, bool replaces, Generator& generator) {
  require((input.rank() == 1 || input.rank() == 2) && count > 0 && input.size(-1) > 0,
          "there is nothing to draw");
  const Tensor weights = widened(input);
  require(holds_everywhere((weights >= 0) & isfinite(weights) & (sum(weights, -1, true) > 0)),
          "the weights are not a distribution");
  if (replaces && count > 1) {
    const Tensor ends = cumsum(weights, -1);
    const Dims shape = resized(ends.shape(), ends.rank() - 1, count);
    const Tensor above_zero = 1 - uniform(generator, shape, ends.dtype(), ends.device());
    return search_sorted(ends, above_zero * slice(ends, -1, -1), false);
  }
  // The first arrivals of a race, in which each category runs at the rate of its weight.
  const Tensor speeds = weights / standard_exponentials(weights, generator);
  return count == 1 ? argmax(speeds, -1, true) : top_k(speeds, count).indices;
}

Tensors dropout(const Tensor& x, double chance, std::optional<bool> trains, Generator& generator) {
  if (!trains.value_or(true)) return {x, ones(x.shape(), DType::boolean, x.device())};
  const Tensor kept = bernoulli(generator, x.shape(), 1 - chance, x.device());
  return {x * kept * (chance == 1 ? 0 : 1 / (1 - chance)), kept};
}

Tensor randomized_relu(const Tensor& x, const Tensor& noise, double low, double high, bool trains,
                       Generator& generator) {
  require(is_float(x.dtype()) && noise.shape() == x.shape(), "it needs floats, and noise of their shape");
  if (!trains) return where(x > 0, x, x * ((low + high) / 2));
  const Tensor slopes = where(x <= 0, draw_uniform(x, low, high, generator), 1);
  assign(noise, slopes);
  return x * slopes;
}

}  // namespace

Table random_ops() {
  using In = const Tensor&;
  // Pointwise, so that a draw is cast to the tensor which it fills.
  const auto filling = [](std::string_view names, auto function) {
    return pointwise(Typing::as_given, names, function);
  };
  return {
      filling("uniform_", draw_uniform),
      filling("normal_", draw_normal),
      filling("log_normal_",
              [](In x, double mean, double deviation, Generator& generator) {
                require(deviation > 0, "the deviation is not positive");
                return exp(draw_normal(x, mean, deviation, generator));
              }),
      filling("exponential_",
              [](In x, double rate, Generator& generator) {
                require(is_float(x.dtype()) && rate > 0, "it needs floats and a positive rate");
                return standard_exponentials(x, generator) / rate;
              }),
      filling("cauchy_",
              [](In x, double median, double width, Generator& generator) {
                require(is_float(x.dtype()) && width > 0, "it needs floats and a positive width");
                return (tan((fractions(x, generator) - 0.5) * std::numbers::pi) * width) + median;
              }),
      filling("geometric_",
              [](In x, double chance, Generator& generator) {
                require(chance > 0 && chance < 1, "the chance is out of range");
                return cast(ceil(standard_exponentials(x, generator) / -std::log1p(-chance)), x.dtype());
              }),
      filling("bernoulli_.float bernoulli_.Tensor", draw_bernoulli),
      filling("bernoulli.out",
              [](In chances, Generator& generator) { return draw_bernoulli(chances, chances, generator); }),
      filling("random_.from", draw_integers),
      filling("random_.to", [](In x, std::int64_t high,
                               Generator& generator) { return draw_integers(x, 0, high, generator); }),
      filling("random_",
              [](In x, Generator& generator) { return draw_integers(x, 0, std::nullopt, generator); }),
      {"normal.Tensor_Tensor normal.float_Tensor normal.Tensor_float", draw_around, Strides::contiguous,
       Typing::floats},
      {"randperm.generator_out", draw_permutation},
      {"multinomial", draw_categories},
      {"rrelu_with_noise", randomized_relu, Strides::like_first},
      on_floats("native_dropout", dropout, Strides::like_first),
      pointwise(Typing::floats, "native_dropout_backward",
                [](In gradient, const Mask& kept, double scale) { return gradient * kept * scale; }),
  };
}

}  // namespace torch_frit::ops
