#include "optimize/match.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/builder.h"
#include "graph/rewrite.h"
#include "tensor/arithmetic.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::optimize {

bool has_one_use(Value value) { return value.data().uses == 1; }

Node* sole_producer(Value value, Op op) { return value && has_one_use(value) ? producer(value, op) : nullptr; }

std::array<OperandPair, 2> both_orders(const Node& node) {
  return {{{node.input(0), node.input(1)}, {node.input(1), node.input(0)}}};
}

const Constant* foldable(Value value) {
  if (!value || value.node().is_tied) return nullptr;
  return Builder::current().options().fold_weights || value.data().name.empty() ? value.constant() : nullptr;
}

std::optional<double> uniform_number(Value value) {
  if (const Node* expansion = value ? producer(value, Op::kExpand) : nullptr) value = expansion->input(0);
  const Constant* tensor = foldable(value);
  if (!tensor || tensor->numel() == 0 || is_complex(tensor->dtype())) return std::nullopt;
  const auto element = [&](int64_t index) {
    std::byte bytes[sizeof(double)];
    double number = 0;
    tensor->read(index, 1, bytes);
    load(tensor->dtype(), bytes, 1, &number);
    return number;
  };
  const double first = element(0);
  if (is_integer(tensor->dtype()) && std::abs(first) >= 0x1p53) return std::nullopt;
  if (tensor->numel() == 1) return first;
  const bool is_uniform =
      element(tensor->numel() / 2) == first && all_elements<double>(*tensor, [&](double x) { return x == first; });
  return is_uniform ? std::optional(first) : std::nullopt;
}

bool is_all(Value value, double number) { return uniform_number(value) == number; }

bool broadcasts_into(const Shape& part, const Shape& whole) {
  if (part.size() > whole.size()) return false;
  return std::equal(part.rbegin(), part.rend(), whole.rbegin(), [](Dim a, Dim b) { return a == 1 || a == b; });
}

bool is_known_before(const Shape& sizes, const Node& node) {
  const std::vector<const DimAtom*> symbols = symbols_in(sizes);
  const Builder& builder = Builder::current();
  return std::all_of(sizes.begin(), sizes.end(), [&](Dim size) { return builder.is_visible(size, builder.block()); }) &&
         std::none_of(symbols.begin(), symbols.end(),
                      [&](const DimAtom* symbol) { return &builder.source_of(symbol).value.node() == &node; });
}

Value reapply(const Node& node, Values inputs) { return Builder::current().emit_like(node, std::move(inputs))[0]; }

Value reapply_to(const Node& node, size_t index, Value input) {
  Values inputs = node.inputs;
  inputs[index] = input;
  return reapply(node, std::move(inputs));
}

Value reapply_with(const Node& node, Values inputs, AttributeName<> attribute, int64_t value) {
  Node changed{.op = node.op, .attributes = node.attributes, .location = node.location};
  changed.set(attribute, value);
  return reapply(changed, std::move(inputs));
}

void replace_results(const std::unordered_map<const Node*, Value>& replacements) {
  if (replacements.empty()) return;
  rewrite([&](const Node& node) {
    const auto found = replacements.find(&node);
    return found == replacements.end() ? Replacement() : Replacement{found->second};
  });
}

}  // namespace pt2onnx::optimize
