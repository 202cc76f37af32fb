// Folding the operators that compute each element on its own. The results are lazy.

#include <cmath>
#include <functional>
#include <limits>

#include "graph/fold_rules.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::inline graph {
namespace {

using RealFunction = double (*)(double);
using RealOperation = double (*)(double, double);
using IntegerOperation = int64_t (*)(int64_t, int64_t);

/// The sign of a NaN that an operation makes depends on the processor and the C library, and the file must not.
template <typename Function>
auto with_one_nan(Function function) {
  return [=](auto... operands) {
    const auto result = function(operands...);
    if constexpr (std::is_floating_point_v<decltype(result)>) {
      return std::isnan(result) ? std::numeric_limits<decltype(result)>::quiet_NaN() : result;
    } else {
      return result;
    }
  };
}

/// Weights meet these in bulk, so each gets a loop of its own for each lane.
template <typename Function>
Constant inlined(const FoldedNode& n, const Constant& a, const Constant& b, Function function) {
  return with_lane(a.dtype(), [&]<typename Lane>(Lane /*lane*/) {
    return elementwise<Lane>(n.dtype, n.sizes, with_one_nan(function), a, b);
  });
}

template <typename Operation>
Constant arithmetic(const FoldedNode& n, Operation operation) {
  return inlined(n, n.input(0), n.input(1), [=](auto a, auto b) { return operation(wrapping(a), wrapping(b)); });
}

Constant less(const FoldedNode& n, size_t left, size_t right) {
  return inlined(n, n.input(left), n.input(right), std::less());
}

Constant less_or_equal(const FoldedNode& n, size_t left, size_t right) {
  return inlined(n, n.input(left), n.input(right), std::less_equal());
}

// A NaN on either side is the result.
Constant larger(const FoldedNode& n, const Constant& a, const Constant& b) {
  return inlined(n, a, b, [](auto x, auto y) { return x < y || std::isnan(y) ? y : x; });
}

Constant smaller(const FoldedNode& n, const Constant& a, const Constant& b) {
  return inlined(n, a, b, [](auto x, auto y) { return y < x || std::isnan(y) ? y : x; });
}

Folded fold_extreme(const FoldedNode& n) {
  if (n.node.inputs.size() > 16) return std::nullopt;
  Constant result = n.input(0);
  for (size_t i = 1; i < n.node.inputs.size(); ++i) {
    result = (n.node.op == Op::kMax ? larger : smaller)(n, result, n.input(i));
  }
  return result;
}

Constant fold_clip(const FoldedNode& n) {
  Constant result = n.input(0);
  if (n.has_input(1)) result = larger(n, result, reshaped(n.input(1), {}));
  if (n.has_input(2)) result = smaller(n, result, reshaped(n.input(2), {}));
  return result;
}

Constant fold_where(const FoldedNode& n) {
  return with_lane(n.dtype, [&]<typename Lane>(Lane /*lane*/) {
    return elementwise<Lane>(
        n.dtype, n.sizes, [](Lane a, Lane b, Lane condition) { return condition != 0 ? a : b; }, n.input(1), n.input(2),
        n.input(0));
  });
}

Constant real_operation(const FoldedNode& n, RealOperation operation) {
  return elementwise<double>(n.dtype, n.sizes, with_one_nan(operation), n.input(0), n.input(1));
}

Constant integer_operation(const FoldedNode& n, IntegerOperation operation) {
  return elementwise<int64_t>(n.dtype, n.sizes, operation, n.input(0), n.input(1));
}

bool can_divide_integers(const FoldedNode& n) {
  return n.dtype != DType::kUInt64 && all_elements<int64_t>(n.input(1), [](int64_t x) { return x != 0; });
}

int64_t negated(int64_t x) { return static_cast<int64_t>(-wrapping(x)); }

Folded fold_div(const FoldedNode& n) {
  if (n.dtype == DType::kFloat64) return real_operation(n, [](double a, double b) { return a / b; });
  if (is_floating(n.dtype)) {
    return elementwise<float>(n.dtype, n.sizes, with_one_nan(std::divides()), n.input(0), n.input(1));
  }
  if (!can_divide_integers(n)) return std::nullopt;
  return integer_operation(n, [](int64_t a, int64_t b) { return b == -1 ? negated(a) : a / b; });
}

int64_t truncated_remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }

int64_t floored_remainder(int64_t a, int64_t b) {
  const int64_t remainder = truncated_remainder(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

Folded fold_mod(const FoldedNode& n) {
  const bool truncates = n.node.get_int("fmod") != 0;
  if (is_floating(n.dtype) && truncates) return real_operation(n, [](double a, double b) { return std::fmod(a, b); });
  if (is_floating(n.dtype) || !can_divide_integers(n)) return std::nullopt;
  return integer_operation(n, truncates ? truncated_remainder : floored_remainder);
}

int64_t integer_power(int64_t base, int64_t exponent) {
  uint64_t result = 1;
  for (uint64_t factor = wrapping(base); exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 == 1) result *= factor;
  }
  return static_cast<int64_t>(result);
}

Folded fold_pow(const FoldedNode& n) {
  if (is_floating(n.dtype)) return real_operation(n, [](double a, double b) { return std::pow(a, b); });
  const Constant& exponent = n.input(1);
  if (is_floating(exponent.dtype()) || !all_elements<int64_t>(exponent, [](int64_t x) { return x >= 0; })) return {};
  return integer_operation(n, integer_power);
}

Folded fold_bit_shift(const FoldedNode& n) {
  const int64_t bits = 8 * byte_width(n.dtype);
  if (!all_elements<int64_t>(n.input(1), [&](int64_t x) { return x >= 0 && x < bits; })) return std::nullopt;
  if (n.node.get_string("direction") == "LEFT")
    return integer_operation(n, [](int64_t a, int64_t b) { return a << b; });
  if (!is_unsigned(n.dtype)) return integer_operation(n, [](int64_t a, int64_t b) { return a >> b; });
  return integer_operation(n, [](int64_t a, int64_t b) { return static_cast<int64_t>(wrapping(a) >> b); });
}

RealFunction real_function(Op op) {
  switch (op) {
    case Op::kAbs:
      return [](double x) { return std::abs(x); };
    case Op::kAcos:
      return [](double x) { return std::acos(x); };
    case Op::kAcosh:
      return [](double x) { return std::acosh(x); };
    case Op::kAsin:
      return [](double x) { return std::asin(x); };
    case Op::kAsinh:
      return [](double x) { return std::asinh(x); };
    case Op::kAtan:
      return [](double x) { return std::atan(x); };
    case Op::kAtanh:
      return [](double x) { return std::atanh(x); };
    case Op::kCeil:
      return [](double x) { return std::ceil(x); };
    case Op::kCos:
      return [](double x) { return std::cos(x); };
    case Op::kCosh:
      return [](double x) { return std::cosh(x); };
    case Op::kErf:
      return [](double x) { return std::erf(x); };
    case Op::kExp:
      return [](double x) { return std::exp(x); };
    case Op::kFloor:
      return [](double x) { return std::floor(x); };
    case Op::kIsNaN:
      return [](double x) { return std::isnan(x) ? 1.0 : 0.0; };
    case Op::kLog:
      return [](double x) { return std::log(x); };
    case Op::kNeg:
      return [](double x) { return -x; };
    case Op::kReciprocal:
      return [](double x) { return 1 / x; };
    case Op::kRelu:
      return [](double x) { return x < 0 ? 0 : x; };
    case Op::kRound:
      return [](double x) { return std::nearbyint(x); };
    case Op::kSigmoid:
      return [](double x) { return 1 / (1 + std::exp(-x)); };
    case Op::kSign:
      return [](double x) { return x == 0 || std::isnan(x) ? std::abs(x) : std::copysign(1.0, x); };
    case Op::kSin:
      return [](double x) { return std::sin(x); };
    case Op::kSinh:
      return [](double x) { return std::sinh(x); };
    case Op::kSoftplus:
      return [](double x) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))); };
    case Op::kSqrt:
      return [](double x) { return std::sqrt(x); };
    case Op::kTan:
      return [](double x) { return std::tan(x); };
    case Op::kTanh:
      return [](double x) { return std::tanh(x); };
    default:
      return nullptr;
  }
}

using IntegerFunction = int64_t (*)(int64_t);

IntegerFunction integer_function(Op op, DType dtype) {
  // The lane would take the larger half of these for negative numbers.
  const bool has_true_sign = dtype != DType::kUInt64;
  switch (op) {
    case Op::kNot:
      return [](int64_t x) { return int64_t{x == 0}; };
    case Op::kBitwiseNot:
      return [](int64_t x) { return ~x; };
    case Op::kNeg:
      return negated;
    case Op::kIsNaN:
      return [](int64_t /*x*/) { return int64_t{0}; };
    case Op::kCeil:
    case Op::kFloor:
    case Op::kRound:
      return [](int64_t x) { return x; };
    case Op::kAbs:
      return has_true_sign ? +[](int64_t x) { return x < 0 ? negated(x) : x; } : nullptr;
    case Op::kRelu:
      return has_true_sign ? +[](int64_t x) { return std::max<int64_t>(x, 0); } : nullptr;
    case Op::kSign:
      return has_true_sign ? +[](int64_t x) { return std::clamp<int64_t>(x, -1, 1); } : nullptr;
    default:
      return nullptr;
  }
}

Folded fold_unary(const FoldedNode& n) {
  if (n.node.inputs.size() != 1) return std::nullopt;
  const Constant& x = n.input(0);
  if (is_floating(x.dtype())) {
    if (const RealFunction function = real_function(n.node.op))
      return elementwise<double>(n.dtype, n.sizes, with_one_nan(function), x);
  } else if (const IntegerFunction function = integer_function(n.node.op, x.dtype())) {
    return elementwise<int64_t>(n.dtype, n.sizes, function, x);
  }
  return std::nullopt;
}

Constant fold_is_inf(const FoldedNode& n) {
  const bool negative = n.node.get_int("detect_negative") != 0;
  const bool positive = n.node.get_int("detect_positive") != 0;
  return elementwise<double>(
      n.dtype, n.sizes, [=](double x) { return std::isinf(x) && (x < 0 ? negative : positive); }, n.input(0));
}

}  // namespace

Folded fold_elementwise(const FoldedNode& n) {
  switch (n.node.op) {
    case Op::kAdd:
      return arithmetic(n, std::plus());
    case Op::kSub:
      return arithmetic(n, std::minus());
    case Op::kMul:
      return arithmetic(n, std::multiplies());
    case Op::kDiv:
      return fold_div(n);
    case Op::kMod:
      return fold_mod(n);
    case Op::kPow:
      return fold_pow(n);
    case Op::kMax:
    case Op::kMin:
      return fold_extreme(n);
    case Op::kClip:
      return fold_clip(n);
    case Op::kWhere:
      return fold_where(n);
    case Op::kEqual:
      return inlined(n, n.input(0), n.input(1), std::equal_to());
    case Op::kLess:
      return less(n, 0, 1);
    case Op::kGreater:
      return less(n, 1, 0);
    case Op::kLessOrEqual:
      return less_or_equal(n, 0, 1);
    case Op::kGreaterOrEqual:
      return less_or_equal(n, 1, 0);
    case Op::kAnd:
    case Op::kBitwiseAnd:
      return integer_operation(n, [](int64_t a, int64_t b) { return a & b; });
    case Op::kOr:
    case Op::kBitwiseOr:
      return integer_operation(n, [](int64_t a, int64_t b) { return a | b; });
    case Op::kXor:
    case Op::kBitwiseXor:
      return integer_operation(n, [](int64_t a, int64_t b) { return a ^ b; });
    case Op::kBitShift:
      return fold_bit_shift(n);
    case Op::kIsInf:
      return fold_is_inf(n);
    default:
      return fold_unary(n);
  }
}

}  // namespace pt2onnx::inline graph
