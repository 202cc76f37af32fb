// Fourier transforms, as products with matrices.

#include <numbers>

#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

struct Transform {
  Dim length;
  bool is_inverse;
  bool is_onesided;
};

/// Takes [terms, parts] to [results, parts], both flattened. A part is real or imaginary, and a quarter turn apart,
/// so each entry is a cosine. Its angle is reduced as an integer, which keeps long transforms accurate.
Value fourier_matrix(const Transform& transform, const Shape& from, const Shape& to, DType dtype) {
  const Dim length = transform.length;
  const Values at = coordinates(join(from, to));
  const Value quarters = at[0] * at[2] * 4 + ((transform.is_inverse ? at[1] - at[3] : at[3] - at[1]) + 4) * length;
  const Value reduced = quarters - quarters / (length * 4) * (length * 4);
  Value matrix = op::Cos(cast(reduced, dtype) * (std::numbers::pi / 2 / Scalar(length).as(dtype)));
  if (transform.is_inverse) matrix = matrix / length;
  return reshape(matrix, {product(from), product(to)});
}

/// Transforms the last axis but one. Missing terms are zeros, which need no rows in the matrix.
Value apply(const Transform& transform, Value x) {
  x = slice(x, -2, 0, transform.length);
  const Shape batch = subshape(x.shape(), 0, -2), from = subshape(x.shape(), -2);
  const Shape to{transform.is_onesided ? floor_div(transform.length, 2) + 1 : transform.length, 2};
  const Value y = op::MatMul(reshape(x, join(batch, {product(from)})), fourier_matrix(transform, from, to, x.dtype()));
  return reshape(y, join(batch, to));
}

Value dft(const Node& node) {
  const int64_t axis = constant_ints(node, 2).front();
  const Value x = swap_axes(widened(node.input(0)), axis, -2);
  const Transform transform{node.input(1) ? to_dim(node.input(1), {.min = 1}) : x.size(-2),
                            node.get_int("inverse") != 0, node.get_int("onesided") != 0};
  return as_result_of(node, swap_axes(apply(transform, x), axis, -2));
}

Value stft(const Node& node) {
  const Value signal = node.input(0), window = node.input(2);
  const Dim step = to_dim(node.input(1), {.min = 1});
  const Dim length = window ? window.size(0) : to_dim(node.input(3), {.min = 1});
  Value frames = windows(signal, 1, floor_div(signal.size(1) - length, step) + 1, step, length);
  if (window) frames = frames * unsqueeze(window, {1});
  const bool is_onesided = node.get_int("onesided") != 0 && signal.size(-1) == 1;
  return op::DFT(frames, {}, to_value(2), {.onesided = is_onesided ? 1 : 0});
}

}  // namespace

void register_signal_rules(Rulebook& rules) {
  rules.decompose({Op::kDFT}, dft);
  rules.decompose({Op::kSTFT}, stft);
}

}  // namespace pt2onnx::legalize
