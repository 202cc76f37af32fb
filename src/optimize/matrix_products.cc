// Gemm takes in the transposes and the addition around a product of matrices. MatMul takes in a batch's reshapes.

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "optimize/match.h"
#include "optimize/patterns.h"
#include "optimize/reshapes.h"
#include "tensor/views.h"

namespace pt2onnx::optimize {
namespace {

/// The attributes that make a Gemm of the node, if it is a product of two matrices of floats.
std::optional<op::GemmAttributes> as_gemm(const Node& node) {
  if (node.op == Op::kGemm) {
    return op::GemmAttributes{node.get_float("alpha"), node.get_float("beta"), node.get_int("transA"),
                              node.get_int("transB")};
  }
  if (node.op != Op::kMatMul || !is_floating(node.output().dtype())) return std::nullopt;
  // Runtimes disagree about Gemm when there is nothing to sum.
  const bool fits = node.input(0).rank() == 2 && node.input(1).rank() == 2 && known_ne(node.input(0).size(1), 0);
  return fits ? std::optional(op::GemmAttributes{}) : std::nullopt;
}

Value absorb_addition(Node& node) {
  for (const auto [product, addend] : both_orders(node)) {
    std::optional<op::GemmAttributes> with = has_one_use(product) ? as_gemm(product.node()) : std::nullopt;
    if (!with || product.node().input(2) || !broadcasts_into(addend.shape(), product.shape())) continue;
    with->beta = 1;
    const LocationScope place(*product.node().location);
    return op::Gemm(product.node().input(0), product.node().input(1), addend, *with);
  }
  return {};
}

/// What a matrix is the transpose of. A weight that is stored the other way round is then written by a plain copy.
Value before_transposing(Value matrix) {
  if (const Node* step = producer(matrix, Op::kTranspose)) return step->input(0);
  const Constant* weight = has_one_use(matrix) ? foldable(matrix) : nullptr;
  const std::optional<Transposition> view = weight ? as_transposition(*weight) : std::nullopt;
  return view ? Builder::current().add_weight(matrix.data().name, view->source) : Value();
}

Value absorb_transposes(Node& node) {
  std::optional<op::GemmAttributes> with = as_gemm(node);
  if (!with) return {};
  const Value a = before_transposing(node.input(0));
  const Value b = before_transposing(node.input(1));
  if (!a && !b) return {};
  if (a) with->transA = 1 - with->transA;
  if (b) with->transB = 1 - with->transB;
  return op::Gemm(a ? a : node.input(0), b ? b : node.input(1), node.input(2), *with);
}

/// Rows that were flattened into a matrix for a linear layer can keep their axes.
Value keep_axes_of_rows(Node& node) {
  const Node& layer = node.input(0).node();
  const std::optional<op::GemmAttributes> with = has_one_use(node.input(0)) ? as_gemm(layer) : std::nullopt;
  const Value result = node.output();
  if (!with || with->alpha != 1 || with->beta != 1 || with->transA != 0 || result.rank() < 3) return {};
  const Value rows = layer.input(0);
  const Value bias = layer.input(2);
  if (result.size(-1) != layer.output().size(1) || before_reshaping(rows) == rows || (bias && bias.rank() > 1))
    return {};
  const Value source = before_reshaping(rows);
  const Value batch = reshape_cheaply(source, with_size(result.shape(), -1, rows.size(1)));
  if (!batch || (batch != source && !has_one_use(rows))) return {};
  // A weight with other users would be stored a second time, transposed.
  if (with->transB != 0 && !(foldable(layer.input(1)) && has_one_use(layer.input(1)))) return {};
  const LocationScope place(*layer.location);
  const Value product = op::MatMul(batch, with->transB != 0 ? transpose(layer.input(1), {1, 0}) : layer.input(1));
  return bias ? product + bias : product;
}

/// Batches that were flattened into one axis for a product can keep their axes.
Value keep_axes_of_batches(Node& node) {
  const Node* product = sole_producer(node.input(0), Op::kMatMul);
  const Shape& result = node.output().shape();
  if (!product || result.size() < 2 || product->output().rank() < 3) return {};
  if (subshape(result, -2) != subshape(product->output().shape(), -2)) return {};
  Values operands;
  for (const Value operand : product->inputs) {
    if (subshape(operand.shape(), 0, -2) != subshape(product->output().shape(), 0, -2)) return {};
    operands.push_back(before_reshaping(operand));
    if (operands.back().shape() != join(subshape(result, 0, -2), subshape(operand.shape(), -2))) return {};
  }
  return op::MatMul(operands[0], operands[1]);
}

}  // namespace

void add_matrix_products(Patterns& patterns) {
  patterns.add(Op::kAdd, absorb_addition);
  patterns.add({Op::kGemm, Op::kMatMul}, absorb_transposes);
  patterns.add_where(is_reshaping, keep_axes_of_rows);
  patterns.add_where(is_reshaping, keep_axes_of_batches);
}

}  // namespace pt2onnx::optimize
