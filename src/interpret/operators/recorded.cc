#include "interpret/operators/recorded.h"

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "interpret/values/tensor.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::interpret {
namespace {

using SizeKind = SizeExpr::Kind;

Dim combine(SizeKind kind, Dim a, Dim b) {
  switch (kind) {
    case SizeKind::kAdd:
      return a + b;
    case SizeKind::kMul:
      return a * b;
    case SizeKind::kFloorDiv:
      return floor_div(a, b);
    case SizeKind::kMod:
      return mod(a, b);
    case SizeKind::kMin:
      return min(a, b);
    default:
      return max(a, b);
  }
}

/// The value if every symbol is large. That is enough to put strides in order.
double magnitude(const SizeExpr& size) {
  constexpr double kLarge = 1e4;
  if (size.kind == SizeKind::kNumber) return static_cast<double>(size.number);
  if (size.kind == SizeKind::kOther || size.kind == SizeKind::kMod || size.operands.empty()) return kLarge;
  double result = magnitude(size.operands.front());
  for (size_t i = 1; i < size.operands.size(); ++i) {
    const double next = magnitude(size.operands[i]);
    if (size.kind == SizeKind::kAdd) result += next;
    if (size.kind == SizeKind::kMul) result *= next;
    if (size.kind == SizeKind::kFloorDiv) result /= next;
    if (size.kind == SizeKind::kMin) result = std::min(result, next);
    if (size.kind == SizeKind::kMax) result = std::max(result, next);
  }
  return std::isnan(result) ? kLarge : result;
}

/// Whether the builder made the size up because it could not infer it.
bool is_opaque(Dim size) {
  const DimAtom* atom = size.is_static() ? nullptr : as_atom(size);
  return atom != nullptr && atom->kind == DimAtom::Kind::kSymbol && atom->name.empty();
}

}  // namespace

void RecordedSizes::define_example(Dim size, int64_t example) {
  if (const DimAtom* symbol = as_atom(size)) examples_.set(symbol, example);
}

Dim RecordedSizes::evaluate(const SizeExpr& size) const {
  if (size.kind == SizeKind::kNumber) return size.number;
  if (size.kind == SizeKind::kSymbol) {
    const auto found = symbols_.find(size.symbol);
    const Builder& builder = Builder::current();
    const bool is_known = found != symbols_.end() && builder.is_visible(found->second, builder.block());
    return is_known ? found->second : Dim::unknown();
  }
  if (size.kind == SizeKind::kOther || size.operands.empty()) return Dim::unknown();
  Dim result = evaluate(size.operands.front());
  for (size_t i = 1; i < size.operands.size() && !result.is_unknown(); ++i) {
    const Dim next = evaluate(size.operands[i]);
    result = next.is_unknown() ? next : combine(size.kind, result, next);
  }
  return result;
}

ValueType RecordedSizes::type_of(const RecordedType& recorded) const {
  if (recorded.kind == RecordedType::Kind::kInt) return {DType::kInt64};
  if (recorded.kind == RecordedType::Kind::kFloat) return {DType::kFloat64};
  if (recorded.kind == RecordedType::Kind::kBool) return {DType::kBool};
  ValueType type{recorded.dtype};
  for (const SizeExpr& size : recorded.sizes) type.shape.push_back(evaluate(size));
  return type;
}

Dim RecordedSizes::match(const SizeExpr& recorded, Dim ours) {
  const Dim theirs = evaluate(recorded);
  if (!theirs.is_unknown()) return theirs;
  if (recorded.kind == SizeKind::kSymbol) define(recorded.symbol, ours);
  return ours;
}

Value RecordedSizes::conform(Value value, const RecordedType& recorded) {
  if (recorded.kind != RecordedType::Kind::kTensor) return value;
  bool agrees = value.dtype() == recorded.dtype && value.rank() == std::ssize(recorded.sizes) && !value.is_sequence();
  Shape better = value.shape();
  for (size_t axis = 0; agrees && axis < better.size(); ++axis) {
    const Dim theirs = match(recorded.sizes[axis], better[axis]);
    if (theirs == better[axis]) continue;
    agrees = !known_ne(theirs, better[axis]);
    // Any other size of ours is kept: it also holds where the capture's guards do not.
    if (is_opaque(better[axis])) better[axis] = theirs;
  }
  for (size_t axis = 0; agrees && axis < recorded.example.size(); ++axis) {
    const Dim ours = examples_(better[axis]);
    if (!ours.is_static() || ours == recorded.example[axis]) continue;
    throw Error(kInternalError, "the result is {}, but in PyTorch its sizes were {}", value.type(),
                to_shape(recorded.example));
  }
  if (!agrees)
    throw Error(kInternalError, "the result is {}, but PyTorch recorded {}", value.type(), type_of(recorded));
  return better == value.shape() ? value : assume_shape(value, better);
}

Scalar RecordedSizes::conform(const Scalar& number, const RecordedType& recorded) {
  if (recorded.kind != RecordedType::Kind::kInt) return number;
  const Dim integer = number.to_dim();
  if (recorded.sizes.size() == 1 && recorded.sizes.front().kind == SizeKind::kSymbol)
    match(recorded.sizes.front(), integer);
  return integer;
}

void RecordedSizes::learn(const Item& item, const RecordedType& recorded) {
  if (item.is(Item::Kind::kNumber)) conform(item.number(), recorded);
  if (!item.is(Item::Kind::kTensor) || item.tensor().shape().size() != recorded.sizes.size()) return;
  for (size_t axis = 0; axis < recorded.sizes.size(); ++axis) match(recorded.sizes[axis], item.tensor().shape()[axis]);
}

std::optional<Ints> recorded_order(const RecordedType& recorded) {
  if (recorded.strides.size() != recorded.sizes.size()) return std::nullopt;
  std::vector<double> strides;
  for (const SizeExpr& stride : recorded.strides) strides.push_back(magnitude(stride));
  Ints order = iota(0, std::ssize(strides));
  if (std::find(strides.begin(), strides.end(), 0) != strides.end()) return order;
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  return order;
}

}  // namespace pt2onnx::interpret
