// Operators that write at given positions along one axis.

#include "lower/shape/scatters.h"

#include "lower/lowering.h"
#include "lower/shape/gathers.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/shape.h"
#include "lower/shape/slices.h"

namespace pt2onnx::lower {

Combine combine_named(std::string_view name) {
  if (name == "sum" || name == "add") return Combine::kSum;
  if (name == "prod" || name == "multiply") return Combine::kProduct;
  if (name == "amax" || name == "max") return Combine::kMax;
  if (name == "amin" || name == "min") return Combine::kMin;
  require(name == "mean", "there is no reduction `{}`", name);
  return Combine::kMean;
}

Scalar identity_of(Combine combine, DType dtype) {
  if (combine == Combine::kMax) return lowest(dtype);
  if (combine == Combine::kMin) return highest(dtype);
  return combine == Combine::kProduct ? 1 : 0;
}

namespace {

/// The positions that a scatter writes. Sources have the shape of the indices.
struct Targets {
  int64_t axis;
  Value indices;

  Value write(Value x, Value source, std::string_view reduction) const {
    return op::ScatterElements(x, indices, source, {.axis = axis, .reduction = reduction});
  }
  Value reset(Value x, const Scalar& fill) const { return write(x, full(indices.shape(), fill, x.dtype()), "none"); }
};

Value scatter_extreme(Value x, const Targets& targets, Value source, std::string_view reduction) {
  if (!is_floating(x.dtype())) return targets.write(x, source, reduction);
  return op::ScatterElements(x, targets.indices, source,
                             {.axis = targets.axis, .keeps_nan = 1, .reduction = reduction});
}

Value scatter_mean(Value x, const Targets& targets, Value source, bool include_self) {
  const DType counter = is_integer(x.dtype()) ? x.dtype() : component_dtype(computation_dtype(x.dtype()));
  const Value hits = targets.write(zeros(x.shape(), counter), ones(source.shape(), counter), "add");
  const Value count = cast(include_self ? hits + 1 : maximum(hits, 1), x.dtype());
  const Value sum = targets.write(x, source, "add");
  return is_integer(x.dtype()) ? (sum - op::Mod(sum, count)) / count : sum / count;
}

Value combine_into(Value x, const Targets& targets, Value source, Combine combine, bool include_self) {
  if (combine == Combine::kReplace) return targets.write(x, source, "none");
  if (x.dtype() == DType::kBool) {
    const Value numbers =
        combine_into(cast(x, DType::kInt32), targets, cast(source, DType::kInt32), combine, include_self);
    return cast(numbers, DType::kBool);
  }
  if (is_complex(x.dtype()) && combine != Combine::kSum && combine != Combine::kMean) {
    refuse("complex numbers can only be added up by a scatter");
  }
  if (!include_self) x = targets.reset(x, identity_of(combine, x.dtype()));
  if (combine == Combine::kSum) return targets.write(x, source, "add");
  if (combine == Combine::kProduct) return targets.write(x, source, "mul");
  if (combine == Combine::kMean) return scatter_mean(x, targets, source, include_self);
  return scatter_extreme(x, targets, source, combine == Combine::kMax ? "max" : "min");
}

}  // namespace

Value scatter(Value x, int64_t axis, Value indices, Value source, Combine combine, bool include_self) {
  if (indices.known_empty()) return x;  // The ranks may differ here.
  indices = at_least_1d(indices);
  source = at_least_1d(cast(source, x.dtype()));
  require(source.rank() == indices.rank(), "{} cannot be scattered by {}", source.type(), indices.type());
  for (int64_t i = 0; i < source.rank(); ++i) source = narrow(source, i, 0, indices.size(i));
  return reshape_like(combine_into(at_least_1d(x), {axis, indices}, source, combine, include_self), x);
}

Value put_along(Value x, int64_t axis, Value positions, Value source, Combine combine, bool include_self) {
  if (x.rank() == 0) return reshape_like(put_along(at_least_1d(x), axis, positions, source, combine, include_self), x);
  axis = wrap_axis(axis, x.rank());
  const Shape shape = with_size(x.shape(), axis, positions.size(0));
  if (product(shape) == 0) return x;
  source = broadcast_into(cast(source, x.dtype()), shape);
  // ScatterND writes whole rows, which is fastest. They may be written at once, so only replacing is safe.
  if (combine == Combine::kReplace && axis == 0 && x.rank() > 1) {
    return op::ScatterND(x, unsqueeze(cast(positions, DType::kInt64), {1}), source);
  }
  const Value indices = expand(unsqueeze(positions, iota(1, x.rank() - axis)), shape);
  return combine_into(x, {axis, indices}, source, combine, include_self);
}

namespace {

Value scatter_reduce(Value x, int64_t axis, Value indices, Value source, std::string_view reduce, bool include_self) {
  return scatter(x, axis, indices, source, combine_named(reduce), include_self);
}

/// The source is a tensor or a number.
Value scatter_either(Value x, int64_t axis, Value indices, const Operand& source, Combine combine) {
  const bool is_tensor = source.kind() == Operand::Kind::kValue;
  return scatter(x, axis, indices, is_tensor ? source.value() : full(indices.shape(), source.scalar(), x.dtype()),
                 combine);
}

Value index_copy(Value x, int64_t axis, Value indices, Value source) {
  return put_along(x, axis, at_least_1d(indices), source);
}

Value index_add(Value x, int64_t axis, Value indices, Value source, const Scalar& alpha) {
  if (!alpha.is(1)) source = x.dtype() == DType::kBool ? source & alpha : source * alpha;
  return put_along(x, axis, at_least_1d(indices), source, Combine::kSum);
}

Value index_reduce(Value x, int64_t axis, Value indices, Value source, std::string_view reduce, bool include_self) {
  return put_along(x, axis, at_least_1d(indices), source, combine_named(reduce), include_self);
}

Value put(Value x, Value indices, Value source, bool accumulate) {
  const Combine combine = accumulate ? Combine::kSum : Combine::kReplace;
  return reshape_like(put_along(flatten(x), 0, flatten(indices), flatten(source), combine), x);
}

Value masked_scatter(Value x, Value mask, Value source) {
  const Shape shape = broadcast(x.shape(), mask.shape());
  const Value positions = true_positions(expand(mask, shape));
  return put(expand(x, shape), positions, narrow(flatten(source), 0, 0, positions.size(0)), false);
}

}  // namespace

void register_scatters(Registry& r) {
  r.add("scatter.src scatter.value", [](Value x, int64_t axis, Value indices, const Operand& source) {
     return scatter_either(x, axis, indices, source, Combine::kReplace);
   }).complex();
  r.add("scatter.reduce scatter.value_reduce", [](Value x, int64_t axis, Value indices, const Operand& source,
                                                  std::string_view reduce) {
     return scatter_either(x, axis, indices, source, combine_named(reduce));
   }).complex();
  r.add("scatter_add", [](Value x, int64_t axis, Value indices, Value source) {
     return scatter(x, axis, indices, source, Combine::kSum);
   }).complex();
  r.add("scatter_reduce.two", scatter_reduce).complex();

  r.add("index_copy index_fill.int_Tensor", index_copy).complex();
  r.add("index_fill.int_Scalar", [](Value x, int64_t axis, Value indices, const Scalar& fill) {
     return index_copy(x, axis, indices, fill.as(x.dtype()));
   }).complex();
  r.add("index_add", index_add).complex();
  r.add("index_reduce", index_reduce).complex();
  r.add("put", put).complex();
  r.add("masked_scatter", masked_scatter).complex();
}

}  // namespace pt2onnx::lower
