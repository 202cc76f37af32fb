// Gemm, MatMul and Einsum.

#include <algorithm>

#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

Value times(Value x, double factor) { return factor == 1 ? x : x * factor; }

Value gemm(const Node& node) {
  const auto operand = [&](size_t index, IntName flag) {
    return node.get_int(flag) != 0 ? swap_axes(node.input(index), 0, 1) : node.input(index);
  };
  const Value y = times(op::MatMul(operand(0, "transA"), operand(1, "transB")), node.get_float("alpha"));
  const double beta = node.get_float("beta");
  return node.input(2) && beta != 0 ? y + times(node.input(2), beta) : y;
}

/// Before opset 11, C is required.
Value gemm_before_11(const Node& node) {
  if (node.input(2)) return {};
  return redo(node, {node.input(0), node.input(1), zeros({1}, node.input(0).dtype())});
}

Value matmul_by_sums(const Node& node) {
  const Value a = widened(node.input(0)), b = widened(node.input(1));
  if (b.rank() == 1) return as_result_of(node, reduce_sum(a * b, {-1}));
  return as_result_of(node, reduce_sum(unsqueeze(a, {-1}) * (a.rank() == 1 ? b : unsqueeze(b, {-3})), {-2}));
}

/// Letters stand for themselves. The axes of an ellipsis are -1, -2, ... from its last.
using Labels = Ints;

struct Operand {
  Value value;
  Labels labels;

  int64_t axis_of(int64_t label) const { return std::find(labels.begin(), labels.end(), label) - labels.begin(); }
};

bool contains(const Labels& labels, int64_t label) { return std::count(labels.begin(), labels.end(), label) > 0; }

/// The labels that are, or are not, among the others.
Labels filter(Labels labels, const Labels& others, bool among) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label) != among; });
  return labels;
}

Labels chain(std::initializer_list<Labels> parts) {
  Labels all;
  for (const Labels& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Labels parse_term(std::string_view term, int64_t ellipsis_rank) {
  const size_t dots = term.find("...");
  if (dots == std::string_view::npos) return {term.begin(), term.end()};
  return chain({parse_term(term.substr(0, dots), 0), iota(-ellipsis_rank, 0), parse_term(term.substr(dots + 3), 0)});
}

std::vector<Operand> parse_operands(std::string_view terms, const Values& inputs) {
  std::vector<Operand> operands;
  for (const Value input : inputs) {
    const std::string_view term = terms.substr(0, terms.find(','));
    operands.push_back({input, parse_term(term, input.rank() - (std::ssize(term) - 3))});
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
  }
  return operands;
}

int64_t ellipsis_rank(const std::vector<Operand>& operands) {
  int64_t rank = 0;
  for (const Operand& operand : operands) {
    for (const int64_t label : operand.labels) rank = std::max(rank, -label);
  }
  return rank;
}

Operand take_diagonals(Operand x) {
  for (int64_t second = std::ssize(x.labels) - 1; second > 0; --second) {
    const int64_t first = x.axis_of(x.labels[second]);
    if (first == second) continue;
    const Dim size = x.value.size(first);
    const Shape merged = with_size(without(x.value.shape(), second), first, size * size);
    x.value =
        op::Gather(reshape(move_axis(x.value, second, first + 1), merged), arange(size) * (size + 1), {.axis = first});
    x.labels.erase(x.labels.begin() + second);
  }
  return x;
}

/// Sums over the labels that are not wanted, and puts the rest in the wanted order.
Value arrange(const Operand& x, const Labels& wanted) {
  Ints summed, order;
  for (const int64_t label : filter(x.labels, wanted, false)) summed.push_back(x.axis_of(label));
  const Operand rest{reduce_sum(x.value, summed), filter(x.labels, wanted, true)};
  for (const int64_t label : wanted) order.push_back(rest.axis_of(label));
  return transpose(rest.value, order);
}

Operand contract(const Operand& a, const Operand& b, const Labels& needed) {
  const Labels shared = filter(a.labels, b.labels, true);
  const Labels batch = filter(shared, needed, true), inner = filter(shared, needed, false);
  const Labels rows = filter(filter(a.labels, shared, false), needed, true);
  const Labels columns = filter(filter(b.labels, shared, false), needed, true);
  const Value left = arrange(a, chain({batch, rows, inner})), right = arrange(b, chain({batch, inner, columns}));

  const int64_t batch_rank = std::ssize(batch), row_end = batch_rank + std::ssize(rows);
  const int64_t inner_end = batch_rank + std::ssize(inner);
  const Shape row_shape = subshape(left.shape(), batch_rank, row_end),
              column_shape = subshape(right.shape(), inner_end);
  const Shape inner_shape = broadcast(subshape(left.shape(), row_end), subshape(right.shape(), batch_rank, inner_end));
  const auto matrices = [&](Value x, const Shape& height, const Shape& width) {
    const Shape outer = subshape(x.shape(), 0, batch_rank);
    return reshape(expand(x, join(outer, join(height, width))), join(outer, {product(height), product(width)}));
  };
  const Value y = op::MatMul(matrices(left, row_shape, inner_shape), matrices(right, inner_shape, column_shape));
  const Shape shape = join(subshape(y.shape(), 0, batch_rank), join(row_shape, column_shape));
  return {reshape(y, shape), chain({batch, rows, columns})};
}

Value einsum(const Node& node) {
  const std::string_view equation = node.get_string("equation");
  const size_t arrow = equation.find("->");
  const std::vector<Operand> operands = parse_operands(equation.substr(0, arrow), node.inputs);
  const Labels result = parse_term(equation.substr(arrow + 2), ellipsis_rank(operands));
  Operand so_far = take_diagonals(operands.front());
  for (size_t next = 1; next < operands.size(); ++next) {
    Labels needed = result;
    for (size_t later = next + 1; later < operands.size(); ++later) needed = chain({needed, operands[later].labels});
    so_far = contract(so_far, take_diagonals(operands[next]), needed);
  }
  return arrange(so_far, result);
}

}  // namespace

void register_matrix_rules(Rulebook& rules) {
  rules.decompose({Op::kGemm}, gemm);
  rules.below(11, {Op::kGemm}, gemm_before_11);
  rules.decompose({Op::kMatMul}, matmul_by_sums);
  rules.decompose({Op::kEinsum}, einsum);
  // ONNX Runtime's Einsum shares the inexact kernel of ReduceSum.
  rules.decompose_for_quirk(Quirk::kIntegersThroughFloats, Op::kEinsum,
                            [](const Node& node) { return is_integer(node.input(0).dtype()); });
}

}  // namespace pt2onnx::legalize
