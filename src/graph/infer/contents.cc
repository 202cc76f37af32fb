// The symbolic elements of small integer tensors, which let arithmetic on sizes fold as it is written.

#include <algorithm>

#include "graph/builder.h"
#include "graph/fold.h"
#include "graph/infer/infer.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::inline graph {
namespace {

Dim decided(bool yes, bool no) {
  if (yes == no) return Dim::unknown();
  return yes ? 1 : 0;
}

Dim truncating_quotient(Dim a, Dim b) {
  if (b == 0) return Dim::unknown();
  const bool is_floor = (known_le(0, a) && known_le(0, b)) || mod(a, b) == 0;
  return is_floor ? floor_div(a, b) : Dim::unknown();
}

Dim remainder(const Node& node, Dim a, Dim b) {
  const bool is_pythons = node.get_int("fmod") == 0 || (known_le(0, a) && known_le(0, b));
  return b != 0 && is_pythons ? mod(a, b) : Dim::unknown();
}

/// Sizes are taken to fit in 32 bits. An integer that is read from a tensor may be anything.
bool is_size(Dim a) {
  const std::vector<const DimAtom*> symbols = symbols_in({a});
  const auto is_element = [](const DimAtom* symbol) {
    return Builder::current().source_of(symbol).kind == Builder::SymbolSource::Kind::kElement;
  };
  return a.range().min >= 0 && a.range().max == INT64_MAX && std::none_of(symbols.begin(), symbols.end(), is_element);
}

Dim converted(Dim a, DType to) {
  if (to == DType::kBool) return decided(known_ne(a, 0), a == 0);
  const bool fits = a.range().min >= INT32_MIN && a.range().max <= INT32_MAX;
  return to == DType::kInt64 || (to == DType::kInt32 && (fits || is_size(a))) ? a : Dim::unknown();
}

/// One element of an element-wise operator's result. An operand that is not known is `Dim::unknown()`.
Dim element(const Node& node, DType dtype, const Shape& operands) {
  const Dim a = operands.front();
  const Dim b = operands.back();
  if (node.op == Op::kWhere) return a.is_static() ? operands.at(a == 0 ? 2 : 1) : Dim::unknown();
  if (node.op == Op::kAnd && (a == 0 || b == 0)) return 0;
  if (node.op == Op::kOr && (a == 1 || b == 1)) return 1;
  if (a.is_unknown() || b.is_unknown() || operands.size() > 2) return Dim::unknown();
  if (node.op == Op::kCast) return converted(a, dtype);
  // Narrower integers wrap around, which expressions do not.
  if (dtype != DType::kInt64 && dtype != DType::kBool) return Dim::unknown();
  switch (node.op) {
    case Op::kAdd:
      return a + b;
    case Op::kSub:
      return a - b;
    case Op::kMul:
      return a * b;
    case Op::kDiv:
      return truncating_quotient(a, b);
    case Op::kMod:
      return remainder(node, a, b);
    case Op::kNeg:
      return -a;
    case Op::kAbs:
      return max(a, -a);
    case Op::kRelu:
      return max(a, 0);
    case Op::kMin:
      return min(a, b);
    case Op::kMax:
      return max(a, b);
    case Op::kEqual:
      return decided(a == b, known_ne(a, b));
    case Op::kLess:
      return decided(known_lt(a, b), known_le(b, a));
    case Op::kLessOrEqual:
      return decided(known_le(a, b), known_lt(b, a));
    case Op::kGreater:
      return decided(known_lt(b, a), known_le(a, b));
    case Op::kGreaterOrEqual:
      return decided(known_le(b, a), known_lt(a, b));
    default:
      return Dim::unknown();
  }
}

Shape each_element(const Node& node, const ValueType& type) {
  const auto count = static_cast<size_t>(product(type.shape).value());
  Shape result;
  for (size_t i = 0; i < count; ++i) {
    Shape operands;
    for (const Value input : node.inputs) {
      const Shape* contents = input.contents();
      const bool lines_up = contents != nullptr && (contents->size() == count || contents->size() == 1);
      operands.push_back(lines_up ? (*contents)[i % contents->size()] : Dim::unknown());
    }
    result.push_back(element(node, type.dtype, operands));
  }
  return result;
}

Dim reduced_elements(Op op, const Shape& elements) {
  Dim total = elements.empty() ? Dim::unknown() : elements.front();
  for (size_t i = 1; i < elements.size(); ++i) {
    if (op == Op::kReduceSum) total = total + elements[i];
    if (op == Op::kReduceProd) total = total * elements[i];
    if (op == Op::kReduceMin) total = min(total, elements[i]);
    if (op == Op::kReduceMax) total = max(total, elements[i]);
  }
  return total;
}

/// Moves the elements' positions as the operator moves elements, by folding it on those.
std::vector<Shape> moved(const Node& node, std::vector<ValueType> types) {
  Node on_positions{.op = node.op, .inputs = node.inputs, .attributes = node.attributes};
  Shape elements;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Value& input = on_positions.inputs[i];
    if (i > 0 && node.op != Op::kConcat) {
      if (input && input.constant() == nullptr) return {};
      continue;
    }
    if (input.contents() == nullptr) return {};
    const int64_t first = std::ssize(elements);
    elements = join(elements, *input.contents());
    input = Builder::current().add_constant(
        Constant::from_ints(DType::kInt64, to_ints(input.shape()), iota(first, std::ssize(elements))));
  }
  for (ValueType& type : types) type.dtype = DType::kInt64;
  std::vector<Shape> results;
  for (const Constant& positions : fold(on_positions, types).value_or(std::vector<Constant>())) {
    results.emplace_back();
    for (const int64_t position : positions.ints()) results.back().push_back(elements.at(position));
  }
  return results;
}

std::vector<Shape> contents_of(const Node& node, const std::vector<ValueType>& types) {
  if (has_trait(node.op, Trait::kElementwise)) return {each_element(node, types.front())};
  const Value x = node.input(0);
  switch (node.op) {
    case Op::kShape:
      return {subshape(subshape(x.shape(), node.get_int("start")), 0, types.front().shape.front().value())};
    case Op::kSequenceLength:
      return {{x.type().length}};
    case Op::kFlatten:
    case Op::kIdentity:
    case Op::kReshape:
    case Op::kSqueeze:
    case Op::kUnsqueeze:
      return x.contents() == nullptr ? std::vector<Shape>() : std::vector<Shape>{*x.contents()};
    case Op::kReduceMax:
    case Op::kReduceMin:
    case Op::kReduceProd:
    case Op::kReduceSum:
      if (x.contents() == nullptr || x.dtype() != DType::kInt64 || product(types.front().shape) != 1) return {};
      return {{reduced_elements(node.op, *x.contents())}};
    case Op::kConcat:
    case Op::kExpand:
    case Op::kGather:
    case Op::kSlice:
    case Op::kSplit:
    case Op::kTile:
    case Op::kTranspose:
      return moved(node, types);
    default:
      return {};
  }
}

}  // namespace

std::vector<Shape> infer_contents(const Node& node, const std::vector<ValueType>& types) {
  if (types.empty() || !std::all_of(types.begin(), types.end(), can_have_contents)) return {};
  std::vector<Shape> results = contents_of(node, types);
  for (const Shape& contents : results) {
    if (std::any_of(contents.begin(), contents.end(), [](Dim dim) { return dim.is_unknown(); })) return {};
  }
  return results;
}

}  // namespace pt2onnx::inline graph
