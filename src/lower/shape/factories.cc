// Operators that make a tensor out of numbers. An `empty` tensor's elements are undefined, so zeros will do.

#include <algorithm>

#include "lower/lowering.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {
namespace {

using MaybeDType = std::optional<DType>;

Value full_of(const Shape& shape, const Scalar& fill, MaybeDType dtype) {
  return full(shape, fill, dtype.value_or(fill.default_dtype()));
}

Value new_full(Value like, const Shape& shape, const Scalar& fill, MaybeDType dtype) {
  return full(shape, fill, dtype.value_or(like.dtype()));
}

template <int kFill>
Value filled(const Shape& shape, MaybeDType dtype) {
  return full(shape, kFill, dtype.value_or(DType::kFloat32));
}

template <int kFill>
Value new_filled(Value like, const Shape& shape, MaybeDType dtype) {
  return new_full(like, shape, kFill, dtype);
}

template <int kFill>
Value filled_like(Value like, MaybeDType dtype) {
  return new_full(like, like.shape(), kFill, dtype);
}

Value scalar_tensor(const Scalar& number, MaybeDType dtype) { return number.as(dtype.value_or(DType::kFloat32)); }

/// The numbers in nested lists, in row-major order.
struct NestedNumbers {
  Ints sizes;
  std::vector<Scalar> numbers;
};

NestedNumbers unnest(const Operand& data) {
  NestedNumbers result;
  Operands level = {data};
  while (!level.empty() && level[0].kind() == Operand::Kind::kList) {
    result.sizes.push_back(std::ssize(level[0].items()));
    Operands next;
    for (const Operand& list : level) {
      require(std::ssize(list.items()) == result.sizes.back(), "a tensor cannot be made of lists of unequal length");
      next.insert(next.end(), list.items().begin(), list.items().end());
    }
    level = std::move(next);
  }
  for (const Operand& number : level) result.numbers.push_back(number.scalar());
  return result;
}

Value vector_of(const std::vector<Scalar>& numbers, DType dtype) {
  const auto all = [&](auto test) { return std::all_of(numbers.begin(), numbers.end(), test); };
  if (all([](const Scalar& number) { return number.kind() == Scalar::Kind::kInt; })) {
    Shape integers;
    for (const Scalar& number : numbers) integers.push_back(number.to_dim());
    return cast(sizes(integers), dtype);
  }
  if (!is_complex(dtype) && all([](const Scalar& number) { return number.is_known(); })) {
    std::vector<double> reals;
    for (const Scalar& number : numbers) reals.push_back(number.to_double());
    return constant(dtype, {std::ssize(reals)}, reals);
  }
  Values elements;
  for (const Scalar& number : numbers) elements.push_back(number.as(dtype));
  return stack(elements, 0);
}

Value tensor_of(const Operand& data, MaybeDType dtype) {
  if (data.kind() == Operand::Kind::kValue) {
    const Value tensor = data.value();
    if (tensor.is_sequence()) {
      return tensor_of(op::ConcatFromSequence(tensor, {.axis = 0, .new_axis = 1}),
                       dtype.value_or(is_floating(tensor.dtype()) ? DType::kFloat32 : tensor.dtype()));
    }
    return cast(tensor, dtype.value_or(tensor.dtype()));
  }
  const NestedNumbers nested = unnest(data);
  DType inferred = nested.numbers.empty() ? DType::kFloat32 : DType::kBool;
  for (const Scalar& number : nested.numbers) inferred = promote_types(inferred, number.default_dtype());
  if (nested.sizes.empty()) return nested.numbers[0].as(dtype.value_or(inferred));
  return reshape(vector_of(nested.numbers, dtype.value_or(inferred)), to_shape(nested.sizes));
}

}  // namespace

void register_factories(Registry& r) {
  r.add("full prims::full", full_of).complex();
  r.add("new_full", new_full).complex().layout(ResultLayout::kContiguous);
  r.add("full_like prims::full_like", [](Value like, const Scalar& fill, MaybeDType dtype) {
     return new_full(like, like.shape(), fill, dtype);
   }).complex();

  r.add("zeros empty.memory_format _efficientzerotensor prims::empty", filled<0>).complex();
  r.add("new_zeros new_empty", new_filled<0>).complex().layout(ResultLayout::kContiguous);
  r.add("zeros_like empty_like", filled_like<0>).complex();
  r.add("empty_strided empty_permuted prims::empty_strided prims::empty_permuted",
        [](const Shape& shape, Ignored /*layout*/, MaybeDType dtype) { return filled<0>(shape, dtype); })
      .complex()
      .layout(ResultLayout::kOwn);
  r.add("new_empty_strided", [](Value like, const Shape& shape, Ignored /*strides*/,
                                MaybeDType dtype) { return new_filled<0>(like, shape, dtype); })
      .complex()
      .layout(ResultLayout::kOwn);

  r.add("ones", filled<1>).complex();
  r.add("new_ones", new_filled<1>).complex().layout(ResultLayout::kContiguous);
  r.add("ones_like", filled_like<1>).complex();

  r.add("scalar_tensor prims::scalar_tensor", scalar_tensor).complex();
  r.add("tensor tensor.bool tensor.int tensor.float tensor.complex", tensor_of).complex();
  r.add("as_tensor as_tensor.list as_tensor.bool as_tensor.int as_tensor.float as_tensor.complex", tensor_of)
      .complex()
      .view(Viewing::kConverted);
  r.add("_shape_as_tensor", [](Value x) { return sizes(x.shape()); }).complex();
}

}  // namespace pt2onnx::lower
