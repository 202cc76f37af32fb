#include "legalize/bounds.h"

#include <algorithm>
#include <cmath>

#include "graph/builder.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::legalize {
namespace {

constexpr int kSearchDepth = 8;
constexpr int64_t kLargestScannedConstant = 1 << 20;
constexpr Bounds kIndex{0, kLargestSize};

Bounds trace(Value value, int depth);

Bounds hull(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Bounds multiply(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

Bounds scan(const Constant& tensor) {
  const std::vector<double> values = tensor.doubles();
  if (values.empty()) return {};
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  return {*low, *high};
}

Bounds bounds_of_range(Range range) { return {static_cast<double>(range.min), static_cast<double>(range.max)}; }

Bounds overlap(Bounds a, Bounds b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

std::optional<Bounds> through_operator(Value value, int depth);
Bounds bounds_of_dim(Dim dim, int depth);

/// Memory limits the size of a tensor, but not an integer that is read from one.
Bounds bounds_of_atom(const DimAtom& atom, int depth) {
  using Kind = DimAtom::Kind;
  const Bounds any = bounds_of(DType::kInt64);
  if (atom.kind == Kind::kSymbol) {
    const Builder::SymbolSource source = Builder::current().source_of(&atom);
    if (source.kind != Builder::SymbolSource::Kind::kElement) return kIndex;
    return depth > 0 ? through_operator(source.value, depth).value_or(any) : any;
  }
  if (depth <= 0) return any;
  const Bounds both = hull(bounds_of_dim(atom.left, depth - 1), bounds_of_dim(atom.right, depth - 1));
  const double magnitude = std::max(-both.low, both.high);
  return atom.kind == Kind::kFloorDiv ? Bounds{-magnitude, magnitude} : hull(both, {});
}

Bounds bounds_of_dim(Dim dim, int depth) {
  const Bounds range = bounds_of_range(dim.range());
  if (dim.is_static()) return range;
  Bounds sum = bounds_of_range({dim.expr()->constant, dim.expr()->constant});
  for (const DimTerm& term : dim.expr()->terms) {
    Bounds part = bounds_of_range({term.coefficient, term.coefficient});
    for (const DimAtom* factor : term.factors) {
      part = multiply(part, overlap(bounds_of_range(factor->range), bounds_of_atom(*factor, depth)));
    }
    sum = {sum.low + part.low, sum.high + part.high};
  }
  return sum.is_within(0x1p63) ? overlap(range, sum) : range;
}

template <typename Items, typename Measure>
Bounds hull_of(const Items& items, Measure measure) {
  std::optional<Bounds> all;
  for (const auto& item : items) all = all ? hull(*all, measure(item)) : measure(item);
  return all.value_or(Bounds{});
}

/// The bounds of the exact result, which may overflow the dtype.
std::optional<Bounds> through_operator(Value value, int depth) {
  const Node& node = value.node();
  const auto of = [depth](Value input) { return trace(input, depth - 1); };
  const auto input = [&](size_t index) { return of(node.input(index)); };
  if (has_trait(node.op, Trait::kPicking)) return input(0);
  switch (node.op) {
    case Op::kArgMax:
    case Op::kArgMin:
    case Op::kNonZero:
    case Op::kShape:
      return kIndex;
    case Op::kMaxPool:
    case Op::kTopK:
      return value == node.output(0) ? input(0) : kIndex;
    case Op::kCast:
      return is_floating(node.input(0).dtype()) ? std::nullopt : std::optional(input(0));
    case Op::kQuantizeLinear:
      if (node.find("greatest") == nullptr) return std::nullopt;
      return Bounds{bounds_of(value.dtype()).low, static_cast<double>(node.get_int("greatest"))};
    case Op::kConstantOfShape:
      return node.find("value") != nullptr ? scan(*node.find("value")->tensor) : Bounds{};
    case Op::kConcat:
      return node.inputs.size() <= 2 ? std::optional(hull_of(node.inputs, of)) : std::nullopt;
    case Op::kWhere:
      return hull(input(1), input(2));
    case Op::kRange:
      return hull(input(0), input(1));
    case Op::kAdd: {
      const Bounds a = input(0), b = input(1);
      return Bounds{a.low + b.low, a.high + b.high};
    }
    case Op::kSub: {
      const Bounds a = input(0), b = input(1);
      return Bounds{a.low - b.high, a.high - b.low};
    }
    case Op::kMul:
      return multiply(input(0), input(1));
    case Op::kDiv: {
      const Bounds divisor = input(1);
      return divisor.low > 0 ? std::optional(multiply(input(0), {0, 1 / divisor.low})) : std::nullopt;
    }
    case Op::kCumSum:
    case Op::kReduceSum:
      return multiply(input(0), kIndex);
    default:
      return std::nullopt;
  }
}

Bounds trace(Value value, int depth) {
  const Bounds any = bounds_of(value.dtype());
  if (const Constant* tensor = value.constant())
    return tensor->numel() <= kLargestScannedConstant ? scan(*tensor) : any;
  if (const Shape* contents = value.contents()) {
    return hull_of(*contents, [&](Dim dim) { return bounds_of_dim(dim, depth - 1); });
  }
  const std::optional<Bounds> found = depth > 0 ? through_operator(value, depth) : std::nullopt;
  return found && any.low <= found->low && found->high < any.high ? *found : any;
}

}  // namespace

Bounds bounds_of(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  const double count = std::exp2(8.0 * static_cast<double>(byte_width(dtype)));
  return is_unsigned(dtype) ? Bounds{0, count - 1} : Bounds{-count / 2, count / 2 - 1};
}

Bounds bounds_of(Value integers) { return trace(integers, kSearchDepth); }

}  // namespace pt2onnx::legalize
