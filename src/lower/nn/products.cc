// Products of matrices and vectors.

#include <algorithm>

#include "graph/control.h"
#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

Value matmul(Value a, Value b) {
  require(a.rank() > 0 && b.rank() > 0, "a matrix product needs tensors with at least one axis");
  require(a.dtype() == b.dtype(), "cannot multiply a matrix of {} by one of {}", a.dtype(), b.dtype());
  require(!known_ne(a.size(-1), b.size(b.rank() == 1 ? 0 : -2)), "cannot multiply shapes {} and {}", a.shape(),
          b.shape());
  const Value y = op::MatMul(a, b);
  return a.known_empty() || b.known_empty() ? full_like(y, 0) : y;
}

Value matmul_as(Value a, Value b, DType dtype) { return matmul(cast(a, dtype), cast(b, dtype)); }

Value linear_layer(Value x, Value weight, OptionalValue bias) {
  const Value y = matmul(x, weight.rank() == 2 ? swap_axes(weight, 0, 1) : weight);
  return bias ? y + cast(*bias, y.dtype()) : y;
}

Value times(Value a, Value b) { return a.dtype() == DType::kBool ? a & b : a * b; }

Value scaled(Value x, const Scalar& factor) { return factor.is(1) ? x : times(x, factor.as(x.dtype())); }

// With a beta of 0, even NaNs in the addend are ignored.
Value add_product(Value addend, Value product, const Scalar& beta, const Scalar& alpha) {
  product = scaled(product, alpha);
  if (beta.is(0)) return product;
  addend = scaled(cast(addend, product.dtype()), beta);
  return product.dtype() == DType::kBool ? product | addend : product + addend;
}

Value addmm(Value addend, Value a, Value b, const Scalar& beta, const Scalar& alpha) {
  return add_product(addend, matmul(a, b), beta, alpha);
}

Value addmm_as(Value addend, Value a, Value b, DType dtype, const Scalar& beta, const Scalar& alpha) {
  return add_product(addend, matmul_as(a, b, dtype), beta, alpha);
}

Value addmm_activation(Value addend, Value a, Value b, const Scalar& beta, const Scalar& alpha, bool use_gelu) {
  return call(use_gelu ? "gelu" : "relu", {addmm(addend, a, b, beta, alpha)}).value();
}

Value addbmm(Value addend, Value a, Value b, const Scalar& beta, const Scalar& alpha) {
  return add_product(addend, reduce_sum(matmul(a, b), {0}), beta, alpha);
}

Value outer(Value a, Value b) { return times(unsqueeze(a, {1}), b); }

Value addr(Value addend, Value a, Value b, const Scalar& beta, const Scalar& alpha) {
  return add_product(addend, outer(a, b), beta, alpha);
}

Value vdot(Value a, Value b) { return matmul(is_complex(a.dtype()) ? call("conj_physical", {a}).value() : a, b); }

Value chain_matmul(const Values& matrices) {
  require(!matrices.empty(), "a chain of products needs at least one matrix");
  Value y = matrices[0];
  for (size_t i = 1; i < matrices.size(); ++i) y = matmul(y, matrices[i]);
  return y;
}

Ints other_axes(Value x, const Ints& axes) {
  Ints others = all_axes(x);
  std::erase_if(others, [&](int64_t axis) { return std::count(axes.begin(), axes.end(), axis) != 0; });
  return others;
}

Shape sizes_on(Value x, const Ints& axes) {
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(x.size(axis));
  return shape;
}

Value as_matrix(Value x, const Ints& rows, const Ints& columns) {
  Ints order = rows;
  order.insert(order.end(), columns.begin(), columns.end());
  return reshape(transpose(x, order), {product(sizes_on(x, rows)), product(sizes_on(x, columns))});
}

Value tensordot(Value a, Value b, Ints axes_a, Ints axes_b) {
  require(axes_a.size() == axes_b.size(), "both tensors must contract the same number of axes");
  axes_a = wrap_axes(axes_a, a.rank());
  axes_b = wrap_axes(axes_b, b.rank());
  for (size_t i = 0; i < axes_a.size(); ++i) {  // An axis of size 1 broadcasts against its partner.
    if (a.size(axes_a[i]) == b.size(axes_b[i])) continue;
    if (b.size(axes_b[i]) == 1) {
      a = reduce_sum(a, {axes_a[i]}, true);
    } else if (a.size(axes_a[i]) == 1) {
      b = reduce_sum(b, {axes_b[i]}, true);
    }
  }
  const Ints kept_a = other_axes(a, axes_a);
  const Ints kept_b = other_axes(b, axes_b);
  const Value y = matmul(as_matrix(a, kept_a, axes_a), as_matrix(b, axes_b, kept_b));
  return reshape(y, join(sizes_on(a, kept_a), sizes_on(b, kept_b)));
}

Value inner(Value a, Value b) { return a.rank() == 0 || b.rank() == 0 ? times(a, b) : tensordot(a, b, {-1}, {-1}); }

Value bilinear(Value a, Value b, Value weight, OptionalValue bias) {
  const Value y = reduce_sum(tensordot(a, weight, {-1}, {1}) * unsqueeze(b, {-2}), {-1});
  return bias ? y + *bias : y;
}

Value trilinear(Value a, Value b, Value c, const Ints& new_a, const Ints& new_b, const Ints& new_c, const Ints& summed,
                Ignored /*unroll_dim*/) {
  return reduce_sum(unsqueeze(a, new_a) * unsqueeze(b, new_b) * unsqueeze(c, new_c), summed);
}

Value kron(Value a, Value b) {
  Shape coarse;
  Shape fine;
  Shape merged;
  for (int64_t axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    const Dim blocks = -axis <= a.rank() ? a.size(axis) : 1;
    const Dim block_size = -axis <= b.rank() ? b.size(axis) : 1;
    coarse = join(coarse, {blocks, 1});
    fine = join(fine, {1, block_size});
    merged.push_back(blocks * block_size);
  }
  return reshape(times(reshape(a, coarse), reshape(b, fine)), merged);
}

// `ends` cuts an axis of each operand of rank 2 into groups. An operand of rank 3 has a matrix for each group.
Value grouped_product(Value a, Value b, Value ends) {
  const Value bounds = pad_axis(cast(ends, DType::kInt64), 0, 1, 0);
  const auto part = [&](Value x, int64_t axis, Dim group) {
    if (x.rank() == 3) return select(x, 0, group);
    return slice(x, axis, to_dim(select(bounds, 0, group), {.min = 0}),
                 to_dim(select(bounds, 0, group + 1), {.min = 0}));
  };
  const Shape matrix = {a.size(-2), b.size(-1)};
  if (a.rank() == 2 && b.rank() == 2) {
    const Values products = loop(ends.size(0), {}, {}, [&](Dim group, const Values& /*carried*/) {
      return LoopStep{.scanned = {matmul(part(a, 1, group), part(b, 0, group))}};
    });
    return products[0];
  }
  const int64_t axis = a.rank() == 2 ? 0 : 1;
  const Value nothing = zeros(with_size(matrix, axis, 0), a.dtype());
  const Value y = repeat(ends.size(0), {nothing}, [&](Dim group, const Values& done) {
    return Values{concat({done[0], matmul(part(a, 0, group), part(b, 1, group))}, axis)};
  })[0];
  return assume_shape(pad_axis(y, axis, 0, matrix[static_cast<size_t>(axis)] - y.size(axis)), matrix);
}

Value grouped_mm(Value a, Value b, OptionalValue ends, OptionalValue bias, std::optional<DType> dtype) {
  require(!bias, "a grouped matrix product takes no bias");
  require(ends.has_value() == (a.rank() == 2 || b.rank() == 2), "offsets go with, and only with, an operand of rank 2");
  return cast(ends ? grouped_product(a, b, *ends) : matmul(a, b), dtype.value_or(a.dtype()));
}

}  // namespace

void register_products(Registry& r) {
  r.add("linalg_matmul matmul mv", matmul).complex().autocast();
  r.add("mm bmm", matmul).complex().layout(ResultLayout::kContiguous).autocast();
  r.add("dot", matmul).complex();
  r.add("mm.dtype bmm.dtype", matmul_as).layout(ResultLayout::kContiguous).autocast();
  r.add("_int_mm", [](Value a, Value b) { return op::MatMulInteger(a, b); });
  r.add("linear", linear_layer).complex().layout(ResultLayout::kContiguous).autocast();
  r.add("addmm addmv baddbmm", addmm).complex().layout(ResultLayout::kContiguous).autocast();
  r.add("addmm.dtype baddbmm.dtype", addmm_as).layout(ResultLayout::kContiguous).autocast();
  r.add("_addmm_activation", addmm_activation).autocast();
  r.add("addbmm", addbmm).complex().autocast();
  r.add("outer ger", outer).promote(Promote::kCommon).complex();
  r.add("addr", addr).promote(Promote::kCommon).complex().autocast();
  r.add("vdot", vdot).complex();
  r.add("chain_matmul linalg_multi_dot", chain_matmul).complex().autocast();
  r.add("tensordot", tensordot).complex().layout(ResultLayout::kOwn).autocast();
  r.add("inner", inner).promote(Promote::kCommon).complex().layout(ResultLayout::kOwn).autocast();
  r.add("bilinear", bilinear);
  r.add("_trilinear", trilinear);
  r.add("kron", kron).promote(Promote::kCommon).complex();
  r.add("_grouped_mm", grouped_mm);
  r.add("transformers::grouped_mm_fallback", grouped_product);
}

}  // namespace pt2onnx::lower
