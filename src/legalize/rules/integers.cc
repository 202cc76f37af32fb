// Exact integers on runtimes that round them, clamp them, or cannot hold them.

#include "legalize/bounds.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

/// Sizes are taken to be below 2^24.
bool outgrows_float32(Value x) {
  return is_integer(x.dtype()) && x.contents() == nullptr && !bounds_of(x).is_within(0x1p24);
}

bool has_wide_integers(const Node& node) { return outgrows_float32(node.input(0)); }

/// A first quotient in float32 leaves a remainder that is small enough for a second to be off by at most one.
Value quotient_by_refining(const Node& node) {
  if (!has_wide_integers(node)) return {};
  const DType dtype = node.output().dtype();
  const Value a = op::Abs(node.input(0)), b = op::Abs(node.input(1));
  const auto rough = [&](Value x) { return cast(cast(x, DType::kFloat32) / cast(b, DType::kFloat32), dtype); };
  Value quotient = rough(a);
  quotient = quotient + rough(a - quotient * b);
  const Value rest = a - quotient * b;
  quotient = quotient + cast(rest >= b, dtype) - cast(rest < 0, dtype);
  return quotient * (op::Sign(node.input(0)) * op::Sign(node.input(1)));
}

/// A running sum stays in integers, and so does the position of an extremum.
Value reduction_in_integers(const Node& node) {
  Value x = node.input(0);
  if (!has_wide_integers(node) || x.known_empty()) return {};
  const Ints given = node.input(1) ? constant_ints(node, 1) : Ints();
  const Ints axes = given.empty() ? all_axes(x) : wrap_axes(given, x.rank());
  for (const int64_t axis : axes) {
    if (node.op == Op::kReduceSum) {
      x = known_lt(0, x.size(axis)) ? x : pad_axis(x, axis, 1, 0);
      x = slice(op::CumSum(x, to_value(axis)), axis, -1, INT64_MAX);
    } else {
      x = op::GatherElements(
          x, node.op == Op::kReduceMax ? op::ArgMax(x, {.axis = axis}) : op::ArgMin(x, {.axis = axis}), {.axis = axis});
    }
  }
  return node.get_int("keepdims") != 0 ? x : squeeze(x, axes);
}

bool fits_dtype(Value x, DType dtype) {
  const Bounds has = bounds_of(x), holds = bounds_of(dtype);
  return holds.low <= has.low && has.high <= holds.high;
}

/// The integers as a narrower dtype would hold them, but in their own.
Value wrapped_to(Value x, DType dtype) {
  if (fits_dtype(x, dtype)) return x;
  x = cast(x, byte_width(x.dtype()) < 4 || byte_width(dtype) == 4 ? DType::kInt64 : x.dtype());
  const auto low = static_cast<int64_t>(bounds_of(dtype).low), count = int64_t{1} << (8 * byte_width(dtype));
  const Value rest = op::Mod(low == 0 ? x : x - low, Scalar(count).as(x.dtype()));
  return low == 0 ? rest : rest + low;
}

Value cast_after_wrapping(const Node& node) {
  const Value x = node.input(0);
  const DType dtype = node.output().dtype();
  if (!is_integer(x.dtype()) || !is_integer(dtype) || byte_width(dtype) > 4 || x.contents() != nullptr) return {};
  // Through float64 the rule does not see its own result, whose bounds the decompositions may have blurred.
  return fits_dtype(x, dtype) ||
                 (dtype == DType::kInt32 && x.node().op != Op::kInput && bounds_of(x).is_within(kLargestSize))
             ? Value()
             : cast(cast(wrapped_to(x, dtype), DType::kFloat64), dtype);
}

/// Operators on uint8 run in a carrier, which leaves pairs of casts between them.
Value cast_past_uint8(const Node& node) {
  const Node* narrowing = node.input(0).dtype() == DType::kUInt8 ? producer(node.input(0), Op::kCast) : nullptr;
  if (!narrowing) return {};
  return cast(wrapped_to(cast(narrowing->input(0), DType::kInt32), DType::kUInt8), node.output().dtype());
}

}  // namespace

void register_integer_rules(Rulebook& rules) {
  rules.for_quirk(Quirk::kIntegersThroughFloat32, {Op::kDiv}, quotient_by_refining);
  rules.for_quirk(Quirk::kIntegersThroughFloat32, {Op::kReduceSum, Op::kReduceMax, Op::kReduceMin},
                  reduction_in_integers);
  for (const Op op : {Op::kMod, Op::kMatMul, Op::kEinsum, Op::kReduceL1, Op::kReduceProd}) {
    rules.decompose_for_quirk(Quirk::kIntegersThroughFloat32, op, has_wide_integers);
  }
  rules.decompose_for_quirk(Quirk::kIntegersThroughFloat32, Op::kGemm, has_wide_integers);
  rules.for_quirk(Quirk::kSaturatingCasts, {Op::kCast}, cast_after_wrapping);
  rules.for_quirk(Quirk::kUint8OnlyAtTheEnds, {Op::kCast}, cast_past_uint8);
}

}  // namespace pt2onnx::legalize
