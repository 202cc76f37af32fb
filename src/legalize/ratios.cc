#include "legalize/ratios.h"

#include <bit>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/rewrite.h"

namespace pt2onnx::legalize {
namespace {

constexpr DType kInteger = DType::kInt64, kReal = DType::kFloat32;
constexpr int64_t kSizeBits = 24;  // An axis is taken to be shorter than 2^24.

/// A float64 that is `top / bottom` rounded, or that times `factor` and rounded again. `bottom` is positive.
struct Ratio {
  Dim top;
  Dim bottom = 1;
  std::optional<Dim> factor = {};

  bool is_exact() const {
    return !factor && bottom.is_static() && std::has_single_bit(static_cast<uint64_t>(bottom.value()));
  }
};

/// The fraction that the number was written for, as 7/10 for 0.7.
std::optional<Ratio> as_fraction(double number) {
  constexpr int64_t kLargestBottom = 1 << 12;
  for (int64_t bottom = 1; bottom <= kLargestBottom; ++bottom) {
    const double top = std::round(number * static_cast<double>(bottom));
    if (!(std::abs(top) < 0x1p24)) break;
    if (top / static_cast<double>(bottom) == number) return Ratio{static_cast<int64_t>(top), bottom};
  }
  return std::nullopt;
}

/// Unlike a size, it is not taken to be small, and so a target divides it exactly.
Value wide(Value number) { return number.constant() ? number : Builder::current().emit(Op::kHidden, {number}).front(); }

Value modulo(Value a, Dim b) { return op::Mod(wide(a), to_value(b)); }

struct Division {
  Value whole;
  Value rest;
};

/// The product may wrap on a target with 32-bit integers. What a rough quotient leaves of it is right all the same.
Division divided(const Ratio& x) {
  const Value top = to_value(x.top), factor = to_value(x.factor.value_or(1));
  const Value rough = cast(cast(top, kReal) / x.bottom * cast(factor, kReal), kInteger);
  const Value left = wide(top) * factor - rough * x.bottom, rest = modulo(left, x.bottom);
  return {rough + (left - rest) / x.bottom, rest};
}

Value powers_of_two(int lowest, int end, DType dtype) {
  std::vector<double> powers;
  for (int exponent = lowest; exponent < end; ++exponent) powers.push_back(std::ldexp(1, exponent));
  return constant(dtype, {end - lowest}, powers);
}

Value two_to_the(Value exponent) {
  constexpr int kReach = 64;
  return op::Gather(powers_of_two(-kReach, kReach, kReal), exponent + kReach);
}

/// The exponent of the greatest power of two that is no greater, or -1 for 0.
Value exponent_of(Value x) { return reduce_sum(cast(powers_of_two(0, 31, kInteger) <= x, kInteger), {0}) - 1; }

/// For a product that would be the integer `whole` without roundings: whether it comes out below that, or above.
Value strays(const Ratio& x, Value whole, bool upwards) {
  constexpr int64_t kFractionBits = 52, kBitsInStep = 31 - kSizeBits;
  const Value top = to_value(x.top), bottom = to_value(x.bottom);
  Value exponent = exponent_of(top) - exponent_of(bottom);
  exponent = exponent - cast(cast(top, kReal) < cast(bottom, kReal) * two_to_the(exponent), kInteger);
  // The ratio's digits end at 2^(exponent - 52). Its rounding has dropped `rest / bottom` of that unit.
  Value rest = modulo(top, x.bottom);
  for (int64_t done = 0; done < kFractionBits + kSizeBits; done += kBitsInStep) {
    const Value bits = minimum(maximum(kFractionBits - done - exponent, 0), kBitsInStep);
    rest = modulo(rest * cast(two_to_the(bits), kInteger), x.bottom);
  }
  const Value error = upwards ? bottom - rest : rest;
  // The product's error is a whole number of those units. It shows if it is over half of the product's own unit.
  const Value units = op::Round(cast(error, kReal) / cast(bottom, kReal) * *x.factor);
  const Value half = two_to_the(exponent_of(upwards ? whole : whole - 1) - exponent - 1);
  return (error * 2 < bottom) & (units > half);
}

Dim rounded(const Ratio& x, bool upwards) {
  if (x.is_exact()) return upwards ? ceil_div(x.top, x.bottom) : floor_div(x.top, x.bottom);
  const auto [whole, rest] = divided(x);
  const Value is_whole = equal(rest, 0), result = upwards ? whole + cast(~is_whole, kInteger) : whole;
  const Range range{.min = known_le(0, x.top) ? 0 : INT64_MIN};
  if (!x.factor) return to_dim(result, range);
  const Value step = cast(is_whole & (whole > 0) & strays(x, whole, upwards), kInteger);
  return to_dim(upwards ? result + step : result - step, range);
}

/// To the nearest integer, and to the even one of two.
Dim nearest(Ratio x) {
  Dim& doubled = x.factor ? *x.factor : x.top;
  doubled = doubled * 2;
  const Dim below = rounded(x, false), result = floor_div(below + 1, 2);
  const Dim is_tie = mod(below, 2) * (below + 1 - rounded(x, true));
  return result - is_tie * mod(result, 2);
}

/// An integer stays one, which a product of two float32 numbers would not.
Value in_float32(const Ratio& x) {
  if (x.is_exact()) return cast(to_value(x.top), kReal) / x.bottom;
  const auto [whole, rest] = divided(x);
  return cast(whole, kReal) + cast(rest, kReal) / x.bottom;
}

Ratio choose(Value condition, const Ratio& a, const Ratio& b) {
  const auto either = [&](Dim first, Dim second) {
    const Range range{std::min(first.range().min, second.range().min), std::max(first.range().max, second.range().max)};
    return first == second ? first : to_dim(where(condition, to_value(first), to_value(second)), range);
  };
  return {either(a.top, b.top), either(a.bottom, b.bottom)};
}

std::optional<Ratio> arithmetic(const Node& node, const Ratio& a, const Ratio& b) {
  if (node.op == Op::kMul && a.is_exact() != b.is_exact()) {
    const Ratio &whole = a.is_exact() ? a : b, &scale = a.is_exact() ? b : a;
    if (whole.bottom != 1 || scale.factor || !known_le(0, whole.top) || !known_le(0, scale.top)) return std::nullopt;
    return Ratio{scale.top, scale.bottom, whole.top};
  }
  if (!a.is_exact() || !b.is_exact()) return std::nullopt;
  if (node.op == Op::kMul) return Ratio{a.top * b.top, a.bottom * b.bottom};
  if (node.op == Op::kAdd) return Ratio{a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom};
  if (node.op == Op::kSub) return Ratio{a.top * b.bottom - b.top * a.bottom, a.bottom * b.bottom};
  // Python's division raises on zero, where a tensor's gives an infinity.
  const bool raises = !node.location->operator_name.starts_with("aten::");
  if (!known_le(raises ? 0 : 1, b.top)) return std::nullopt;
  return Ratio{a.top * b.bottom, a.bottom * max(b.top, 1)};
}

class Ratios {
 public:
  Value visit(const Node& node) {
    if (node.op >= Op::kInput || node.outputs.size() != 1 || node.output().is_sequence() || node.output().rank() != 0)
      return {};
    const std::optional<Ratio> a = of(node.input(node.op == Op::kWhere ? 1 : 0)),
                               b = of(node.input(node.op == Op::kWhere ? 2 : 1));
    if (!a) return {};
    if (node.inputs.size() == 1) return unary(node, *a);
    if (!b) return {};
    if (node.op == Op::kAdd || node.op == Op::kSub || node.op == Op::kMul || node.op == Op::kDiv) {
      if (const std::optional<Ratio> result = arithmetic(node, *a, *b)) known_[&node] = *result;
      return {};
    }
    if (a->factor || b->factor || (node.op != Op::kWhere && node.inputs.size() != 2)) return {};
    // One rounding keeps the order of such small fractions.
    const Value left = to_value(a->top * b->bottom), right = to_value(b->top * a->bottom);
    switch (node.op) {
      case Op::kWhere:
      case Op::kMin:
      case Op::kMax:
        known_[&node] = choose(node.op == Op::kWhere ? node.input(0)
                               : node.op == Op::kMin ? left < right
                                                     : left > right,
                               *a, *b);
        return {};
      case Op::kEqual:
      case Op::kLess:
      case Op::kLessOrEqual:
      case Op::kGreater:
      case Op::kGreaterOrEqual:
        return Builder::current().emit_like(node, {left, right}).front();
      default:
        return {};
    }
  }

 private:
  std::optional<Ratio> of(Value x) const {
    if (!x || x.dtype() != DType::kFloat64 || x.is_sequence() || x.rank() != 0) return std::nullopt;
    if (const std::optional<double> number = x.known_number()) return as_fraction(*number);
    const Node* widening = producer(x, Op::kCast);
    if (widening && widening->input(0).contents()) return Ratio{widening->input(0).contents()->front()};
    const auto found = known_.find(&x.node());
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }

  static Value unary(const Node& node, const Ratio& x) {
    const DType dtype = node.output().dtype();
    const auto as_result = [&](Dim number) { return cast(to_value(number), dtype); };
    if (node.op == Op::kIsNaN || node.op == Op::kIsInf) return as_result(0);
    if (node.op == Op::kFloor || node.op == Op::kCeil) return as_result(rounded(x, node.op == Op::kCeil));
    if (node.op == Op::kRound) return as_result(nearest(x));
    if (node.op != Op::kCast || dtype == DType::kBool) return {};
    if (is_floating(dtype)) return cast(in_float32(x), dtype);
    return as_result(known_le(0, x.top) ? rounded(x, false) : max(rounded(x, false), 0) + min(rounded(x, true), 0));
  }

  std::unordered_map<const Node*, Ratio> known_;
};

}  // namespace

void scale_sizes_in_integers() {
  Ratios ratios;
  rewrite([&](const Node& node) {
    const Value exact = ratios.visit(node);
    return exact ? Replacement{exact} : Replacement{};
  });
}

}  // namespace pt2onnx::legalize
