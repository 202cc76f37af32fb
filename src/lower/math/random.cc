// Uniform and normal random numbers. They follow PyTorch's distributions, but not its generator.

#include "lower/math/random.h"

#include <cmath>

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/order.h"

namespace pt2onnx::lower::math {
namespace {

using Type = std::optional<DType>;

/// A tensor whose shape the `Like` operators can take.
Value pattern(const Shape& shape) { return zeros(shape, DType::kFloat32); }

Value shifted_and_scaled(Value x, const Scalar& shift, const Scalar& scale) {
  if (!scale.is(1)) x = x * scale;
  return shift.is(0) ? x : x + shift;
}

Value uniform_between(const Shape& shape, const Scalar& low, const Scalar& high, DType dtype) {
  const Value unit = random_uniform(shape, dtype);
  if (low.is(0) && high.is(1)) return unit;
  return unit * (high.as(dtype) - low) + low;
}

/// Integers from `low` up to but without `low + count`. The count is float64.
Value random_integers(const Shape& shape, Value low, Value count, DType dtype) {
  // float32 has the bits to choose evenly among a few values.
  constexpr double kFewValues = 4096;
  const DType working = count.known_number().value_or(kInfinity) <= kFewValues ? DType::kFloat32 : DType::kFloat64;
  const Value offsets = cast(random_uniform(shape, working) * cast(count, working), DType::kInt64);
  return cast(low.known_number() == 0 ? offsets : offsets + low, dtype);
}

Value randint(const Operand& low, const Operand& high, const Shape& shape, Type dtype) {
  const Value count = convert(high, DType::kFloat64) - convert(low, DType::kFloat64);
  return random_integers(shape, convert(low, DType::kInt64), count, dtype.value_or(DType::kInt64));
}

Value randint_like(Value x, const Operand& low, const Operand& high, Type dtype) {
  return randint(low, high, x.shape(), dtype.value_or(x.dtype()));
}

/// Without an end, it goes up to the last of the consecutive integers that the dtype holds.
Value random_from(Value x, Dim low, std::optional<Dim> high) {
  if (high) return randint_like(x, low, *high, {});
  const double last =
      is_floating(x.dtype()) ? std::ldexp(1.0, float_format(x.dtype()).digits) : highest(x.dtype()).to_double();
  return random_integers(x.shape(), to_value(low), (last + 1) - Scalar(low).as(DType::kFloat64), x.dtype());
}

Value randperm(Dim count, Type dtype) {
  return cast(sort(random_uniform({count}, DType::kFloat64), 0).indices, dtype.value_or(DType::kInt64));
}

Value normal(const Scalar& mean, const Scalar& deviation, const Shape& shape, Type dtype) {
  return shifted_and_scaled(random_normal(shape, dtype.value_or(DType::kFloat32)), mean, deviation);
}

Value normal_around(Value mean, Value deviation) {
  return random_normal(broadcast(mean.shape(), deviation.shape()), mean.dtype()) * deviation + mean;
}

Value rand_like(Value x, Type dtype) { return random_uniform(x.shape(), dtype.value_or(x.dtype())); }

Value randn_like(Value x, Type dtype) { return random_normal(x.shape(), dtype.value_or(x.dtype())); }

}  // namespace

Value random_uniform(const Shape& shape, DType dtype) {
  if (is_complex(dtype)) return view_as_complex(random_uniform(join(shape, {2}), component_dtype(dtype)));
  require(is_floating(dtype), "uniform random numbers cannot be {}", dtype);
  if (computation_dtype(dtype) != dtype) {
    // Rounding to the nearest narrow float could give 1.
    const double steps = std::ldexp(1.0, float_format(dtype).digits);
    return cast(op::Floor(random_uniform(shape) * steps) / steps, dtype);
  }
  if (!is_static(shape) || shape.empty()) return op::RandomUniformLike(pattern(shape), {.dtype = dtype});
  return op::RandomUniform({.dtype = dtype, .shape = to_ints(shape)});
}

Value random_normal(const Shape& shape, DType dtype) {
  if (is_complex(dtype)) {
    return view_as_complex(random_normal(join(shape, {2}), component_dtype(dtype)) / std::numbers::sqrt2);
  }
  require(is_floating(dtype), "normal random numbers cannot be {}", dtype);
  const DType wide = computation_dtype(dtype);
  if (!is_static(shape) || shape.empty()) return cast(op::RandomNormalLike(pattern(shape), {.dtype = wide}), dtype);
  return cast(op::RandomNormal({.dtype = wide, .shape = to_ints(shape)}), dtype);
}

void register_random(Registry& r) {
  r.add("rand rand.generator",
        [](const Shape& shape, Type dtype) { return random_uniform(shape, dtype.value_or(DType::kFloat32)); });
  r.add("rand_like rand_like.generator", rand_like).complex();
  r.add("uniform", [](Value x, const Scalar& low, const Scalar& high) {
    return uniform_between(x.shape(), low, high, x.dtype());
  });
  r.add("prims::uniform", [](const Shape& shape, const Scalar& low, const Scalar& high, DType dtype,
                             Ignored /*stride*/) { return uniform_between(shape, low, high, dtype); });

  r.add("randn randn.generator", [](const Shape& shape, Type dtype) { return normal(0, 1, shape, dtype); });
  r.add("randn_like randn_like.generator", randn_like).complex();
  r.add("normal.float_float", normal);
  r.add("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor", normal_around).promote(Promote::kCommon);
  r.add("normal_functional", [](Value x, const Scalar& mean, const Scalar& deviation) {
    return normal(mean, deviation, x.shape(), x.dtype());
  });
  r.add("prims::normal", [](const Shape& shape, const Scalar& mean, const Scalar& deviation, DType dtype) {
    return normal(mean, deviation, shape, dtype);
  });

  r.add("randint.low randint.low_generator", randint);
  r.add("randint randint.generator",
        [](const Operand& high, const Shape& shape, Type dtype) { return randint(0, high, shape, dtype); });
  r.add("randint_like.low_dtype randint_like.low_generator_dtype", randint_like);
  r.add("randint_like randint_like.generator randint_like.Tensor randint_like.Tensor_generator",
        [](Value x, const Operand& high, Type dtype) { return randint_like(x, 0, high, dtype); });
  r.add("random.from", random_from);
  r.add("random.to", [](Value x, Dim high) { return random_from(x, 0, high); });
  r.add("random", [](Value x) { return random_from(x, 0, {}); });
  r.add("randperm randperm.generator", randperm);
}

}  // namespace pt2onnx::lower::math
