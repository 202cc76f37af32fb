#include "optimize/formulas.h"

#include <algorithm>
#include <cmath>

#include "optimize/match.h"

namespace pt2onnx::optimize {
namespace {

constexpr size_t kMostFactors = 8;

/// Adds the operands of a node to `pending` and its numbers to the coefficient, if the node multiplies.
bool take_apart(const Node& node, Values& pending, double& coefficient) {
  const Value first = node.input(0);
  if (node.op == Op::kMul) {
    for (const auto [x, other] : both_orders(node)) {
      if (const std::optional<double> number = scalar_beside(other, x)) {
        coefficient *= *number;
        pending.push_back(x);
        return true;
      }
    }
    pending.insert(pending.end(), {first, node.input(1)});
    return true;
  }
  const std::optional<double> number = node.op == Op::kDiv ? scalar_beside(node.input(1), first) : std::nullopt;
  if (!number) return false;
  coefficient /= *number;
  pending.push_back(first);
  return true;
}

}  // namespace

Product as_product(Value value) {
  Product product;
  Values pending{value};
  for (size_t steps = 0; !pending.empty(); ++steps) {
    const Value next = pending.back();
    pending.pop_back();
    const bool may_open = steps < 2 * kMostFactors && (next == value || has_one_use(next));
    if (may_open && take_apart(next.node(), pending, product.coefficient)) continue;
    const Node* power = may_open ? producer(next, Op::kPow) : nullptr;
    const double exponent = power ? scalar_beside(power->input(1), power->input(0)).value_or(0) : 0;
    if (exponent == 2 || exponent == 3) {
      product.factors.insert(product.factors.end(), static_cast<size_t>(exponent), power->input(0));
    } else {
      product.factors.push_back(next);
    }
  }
  return product;
}

bool is_product_of(Value value, double coefficient, const Values& factors) {
  if (factors == Values{value}) return is_close(1, coefficient);
  const Product product = as_product(value);
  return is_close(product.coefficient, coefficient) &&
         std::is_permutation(factors.begin(), factors.end(), product.factors.begin(), product.factors.end());
}

std::optional<double> scalar_beside(Value value, Value like) {
  return foldable(value) && value.rank() <= like.rank() ? value.known_number() : std::nullopt;
}

std::optional<Shifted> as_shifted(Value value) {
  const Node* sum = producer(value, Op::kAdd);
  if (!sum) return std::nullopt;
  for (const auto [x, other] : both_orders(*sum)) {
    if (const std::optional<double> number = scalar_beside(other, x)) return Shifted{x, *number};
  }
  return std::nullopt;
}

bool is_close(double written, double number) { return std::abs(written - number) <= 3e-7 * std::abs(number); }

}  // namespace pt2onnx::optimize
