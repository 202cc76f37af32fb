#include "interpret/builtins/numbers.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "interpret/builtins/builtins.h"
#include "interpret/values/containers.h"
#include "interpret/values/tensor.h"
#include "lower/lowering.h"

namespace pt2onnx::interpret {
namespace {

using NumberKind = Scalar::Kind;

bool is_whole(const Scalar& a) { return a.kind() <= NumberKind::kInt; }
bool are_whole(const Scalar& a, const Scalar& b) { return is_whole(a) && is_whole(b); }
bool is_known_real(const Scalar& a) { return a.is_known() && a.kind() != NumberKind::kComplex; }

/// The tensor operator, on numbers of this dtype.
Scalar at_run_time(std::string_view name, std::initializer_list<Scalar> numbers, DType dtype) {
  for (const Scalar& number : numbers) dtype = promote_types(dtype, number.exact_dtype());
  lower::Operands operands;
  for (const Scalar& number : numbers) operands.push_back(number.as(dtype));
  return call(name, std::move(operands)).scalar();
}

Scalar on_floats(const Scalar& a, std::string_view name, double (*known)(double)) {
  return is_known_real(a) ? known(a.to_double()) : at_run_time(name, {a}, DType::kFloat64);
}

Scalar on_floats(const Scalar& a, const Scalar& b, std::string_view name, double (*known)(double, double)) {
  const bool is_known = is_known_real(a) && is_known_real(b);
  return is_known ? known(a.to_double(), b.to_double()) : at_run_time(name, {a, b}, DType::kFloat64);
}

Scalar on_integers(const Scalar& a, const Scalar& b, std::string_view name, int64_t (*known)(int64_t, int64_t)) {
  if (!a.is_known() || !b.is_known()) return at_run_time(name, {a, b}, DType::kInt64);
  return known(a.to_dim().value(), b.to_dim().value());
}

Scalar difference(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) return a.to_dim() - b.to_dim();
  return on_floats(a, b, "sub.Tensor", [](double x, double y) { return x - y; });
}

Scalar product_of(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) return a.to_dim() * b.to_dim();
  return on_floats(a, b, "mul.Tensor", [](double x, double y) { return x * y; });
}

Scalar quotient(const Scalar& a, const Scalar& b) {
  return on_floats(a, b, "div.Tensor", [](double x, double y) { return x / y; });
}

Dim divisor(const Scalar& b) {
  if (b.is(0)) throw Raised{"division by zero"};
  return b.to_dim();
}

Scalar floor_quotient(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) return floor_div(a.to_dim(), divisor(b));
  return on_floats(quotient(a, b), "floor", std::floor);
}

Scalar remainder_of(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) return mod(a.to_dim(), divisor(b));
  return on_floats(a, b, "remainder.Tensor", [](double x, double y) {
    const double rest = std::fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
  });
}

Scalar float_power(const Scalar& a, const Scalar& b) { return on_floats(a, b, "pow.Tensor_Tensor", std::pow); }

/// TorchScript's power of two integers is a float, and Python's is an integer.
Item power(const Arguments& a) { return float_power(a.number(0), a.number(1)); }

Item python_power(const Arguments& a) {
  constexpr int64_t kMostFactors = 16;
  const Scalar exponent = a.number(1);
  if (!are_whole(a.number(0), exponent) || known_lt(a.dim(1), 0)) return power(a);
  if (!exponent.is_known() || a.dim(1).value() > kMostFactors) return float_power(a.number(0), exponent).to_dim();
  return product(Shape(a.dim(1).value(), a.dim(0)));
}

Scalar magnitude(const Scalar& a) {
  return is_whole(a) ? max(a.to_dim(), -a.to_dim()) : on_floats(a, "abs", std::fabs);
}

Scalar rounded_to_integer(const Scalar& a, std::string_view name, double (*known)(double)) {
  return (is_whole(a) ? a : on_floats(a, name, known)).to_dim();
}

Scalar less_or_equal(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) {
    if (known_le(a.to_dim(), b.to_dim())) return true;
    if (known_lt(b.to_dim(), a.to_dim())) return false;
  } else if (is_known_real(a) && is_known_real(b)) {
    return a.to_double() <= b.to_double();
  }
  return at_run_time("le.Tensor", {a, b}, DType::kInt64);
}

bool are_bools(const Arguments& a) {
  return a.number(0).kind() == NumberKind::kBool && a.number(1).kind() == NumberKind::kBool;
}

Item bitwise_and(const Arguments& a) {
  if (are_bools(a)) return both(a.number(0), a.number(1));
  return on_integers(a.number(0), a.number(1), "bitwise_and.Tensor", [](int64_t x, int64_t y) { return x & y; });
}

Item bitwise_or(const Arguments& a) {
  if (are_bools(a)) return either(a.number(0), a.number(1));
  return on_integers(a.number(0), a.number(1), "bitwise_or.Tensor", [](int64_t x, int64_t y) { return x | y; });
}

Item bitwise_xor(const Arguments& a) {
  if (are_bools(a)) return negation(compare_equal(a.number(0), a.number(1)));
  return on_integers(a.number(0), a.number(1), "bitwise_xor.Tensor", [](int64_t x, int64_t y) { return x ^ y; });
}

Dim power_of_two(const Scalar& exponent) { return float_power(2, exponent).to_dim(); }

Item conditional(const Arguments& a) {
  if (a.number(0).is_known()) return a[a.number(0).to_bool() ? 1 : 2];
  const DType dtype = promote_types(a.number(1).exact_dtype(), a.number(2).exact_dtype());
  return Scalar::item(where(a.number(0).as(DType::kBool), a.number(1).as(dtype), a.number(2).as(dtype)));
}

Item range_length(const Arguments& a) {
  const Dim step = divisor(a.number(2));
  return max(ceil_div(a.dim(1) - a.dim(0), step), 0);
}

Item logarithm(const Arguments& a) {
  const Scalar natural = on_floats(a.number(0), "log", std::log);
  return a.has(1) ? quotient(natural, on_floats(a.number(1), "log", std::log)) : natural;
}

Item classify(const Scalar& a, std::string_view name, bool (*known)(double)) {
  return is_known_real(a) ? Scalar(known(a.to_double())) : at_run_time(name, {a}, DType::kFloat64);
}

template <Scalar (*kOperation)(const Scalar&, const Scalar&)>
Item binary(const Arguments& a) {
  return kOperation(a.number(0), a.number(1));
}

template <Scalar (*kOperation)(const Scalar&, const Scalar&)>
Item mirrored(const Arguments& a) {
  return kOperation(a.number(1), a.number(0));
}

void add_arithmetic(BuiltinTable& table) {
  table.add({"add"}, binary<sum_of>);
  table.add({"sub"}, binary<difference>);
  table.add({"mul"}, binary<product_of>);
  table.add({"div", "truediv"}, binary<quotient>);
  table.add({"floordiv"}, binary<floor_quotient>);
  table.add({"remainder", "mod"}, binary<remainder_of>);
  table.add({"min", "sym_min"}, binary<least_of>);
  table.add({"max", "sym_max"}, binary<greatest_of>);
  table.add({"pow"}, power);
  table.add({"python_pow"}, python_power);
  table.add({"divmod"}, [](const Arguments& a) {
    return Item::tuple({binary<floor_quotient>(a), binary<remainder_of>(a)});
  });
  table.add({"neg"}, [](const Arguments& a) -> Item { return product_of(a.number(0), -1); });
  table.add({"pos"}, [](const Arguments& a) { return a[0]; });
  table.add({"abs"}, [](const Arguments& a) -> Item { return magnitude(a.number(0)); });
  table.add({"fabs"}, [](const Arguments& a) -> Item { return as_float(magnitude(a.number(0))); });
  table.add({"gcd"}, [](const Arguments& a) -> Item {
    return on_integers(a.number(0), a.number(1), "gcd", std::gcd<int64_t, int64_t>);
  });
  table.add({"__and__", "and_"}, bitwise_and);
  table.add({"__or__", "or_"}, bitwise_or);
  table.add({"__xor__", "xor"}, bitwise_xor);
  table.add({"__lshift__", "lshift"}, [](const Arguments& a) -> Item { return a.dim(0) * power_of_two(a.number(1)); });
  table.add({"__rshift__", "rshift"},
            [](const Arguments& a) -> Item { return floor_div(a.dim(0), power_of_two(a.number(1))); });
  table.add({"__range_length"}, range_length);
  table.add({"__derive_index"}, [](const Arguments& a) -> Item { return a.dim(1) + a.dim(0) * a.dim(2); });
  table.add({"__round_to_zero_floordiv"},
            [](const Arguments& a) -> Item { return Scalar::item(to_value(a.dim(0)) / divisor(a.number(1))); });
}

void add_comparisons(BuiltinTable& table) {
  table.add({"eq"}, [](const Arguments& a) -> Item { return are_equal(a[0], a[1]); });
  table.add({"ne"}, [](const Arguments& a) -> Item { return negation(are_equal(a[0], a[1])); });
  table.add({"lt"}, binary<compare_less>);
  table.add({"gt"}, mirrored<compare_less>);
  table.add({"le"}, binary<less_or_equal>);
  table.add({"ge"}, mirrored<less_or_equal>);
  table.add({"sym_ite"}, conditional);
  table.add({"isnan"},
            [](const Arguments& a) { return classify(a.number(0), "isnan", [](double x) { return std::isnan(x); }); });
  table.add({"isinf"},
            [](const Arguments& a) { return classify(a.number(0), "isinf", [](double x) { return std::isinf(x); }); });
  table.add({"isfinite"}, [](const Arguments& a) {
    return classify(a.number(0), "isfinite", [](double x) { return std::isfinite(x); });
  });
}

void add_conversions(BuiltinTable& table) {
  table.add({"int", "Int", "sym_int", "trunc"}, [](const Arguments& a) -> Item { return a.dim(0); });
  table.add({"float", "Float", "sym_float"}, [](const Arguments& a) -> Item { return as_float(a.number(0)); });
  table.add({"complex", "Complex"}, [](const Arguments& a) -> Item {
    return a.has(1) ? Scalar::complex(a.number(0).to_double(), a.number(1).to_double()) : a.number(0);
  });
  table.add({"floor"}, [](const Arguments& a) -> Item { return rounded_to_integer(a.number(0), "floor", std::floor); });
  table.add({"ceil"}, [](const Arguments& a) -> Item { return rounded_to_integer(a.number(0), "ceil", std::ceil); });
  table.add({"round"}, [](const Arguments& a) -> Item {
    if (a.has(1)) refuse("rounding a Python number to digits is not supported");
    return on_floats(a.number(0), "round", std::nearbyint);
  });
  table.add({"NumToTensor"}, [](const Arguments& a) -> Item {
    return new_contiguous_tensor(a.number(0).as(a.number(0).exact_dtype()));
  });
  table.add({"promote_types"}, [](const Arguments& a) -> Item {
    return c10_number(promote_types(lower::unpacked<DType>(a.number(0)), lower::unpacked<DType>(a.number(1))));
  });
}

void add_functions(BuiltinTable& table) {
  using A = const Arguments&;
  table.add({"sqrt", "sym_sqrt", "_sym_sqrt"}, [](A a) -> Item { return on_floats(a.number(0), "sqrt", std::sqrt); });
  table.add({"exp"}, [](A a) -> Item { return on_floats(a.number(0), "exp", std::exp); });
  table.add({"expm1"}, [](A a) -> Item { return on_floats(a.number(0), "expm1", std::expm1); });
  table.add({"log"}, logarithm);
  table.add({"log2", "sym_log2", "_sym_log2"}, [](A a) -> Item { return on_floats(a.number(0), "log2", std::log2); });
  table.add({"log10"}, [](A a) -> Item { return on_floats(a.number(0), "log10", std::log10); });
  table.add({"log1p"}, [](A a) -> Item { return on_floats(a.number(0), "log1p", std::log1p); });
  table.add({"sin", "_sym_sin"}, [](A a) -> Item { return on_floats(a.number(0), "sin", std::sin); });
  table.add({"cos", "_sym_cos"}, [](A a) -> Item { return on_floats(a.number(0), "cos", std::cos); });
  table.add({"tan", "_sym_tan"}, [](A a) -> Item { return on_floats(a.number(0), "tan", std::tan); });
  table.add({"asin", "_sym_asin"}, [](A a) -> Item { return on_floats(a.number(0), "asin", std::asin); });
  table.add({"acos", "_sym_acos"}, [](A a) -> Item { return on_floats(a.number(0), "acos", std::acos); });
  table.add({"atan", "_sym_atan"}, [](A a) -> Item { return on_floats(a.number(0), "atan", std::atan); });
  table.add({"sinh", "_sym_sinh"}, [](A a) -> Item { return on_floats(a.number(0), "sinh", std::sinh); });
  table.add({"cosh", "_sym_cosh"}, [](A a) -> Item { return on_floats(a.number(0), "cosh", std::cosh); });
  table.add({"tanh", "_sym_tanh"}, [](A a) -> Item { return on_floats(a.number(0), "tanh", std::tanh); });
  table.add({"asinh"}, [](A a) -> Item { return on_floats(a.number(0), "asinh", std::asinh); });
  table.add({"acosh"}, [](A a) -> Item { return on_floats(a.number(0), "acosh", std::acosh); });
  table.add({"atanh"}, [](A a) -> Item { return on_floats(a.number(0), "atanh", std::atanh); });
  table.add({"erf"}, [](A a) -> Item { return on_floats(a.number(0), "erf", std::erf); });
  table.add({"erfc"}, [](A a) -> Item { return on_floats(a.number(0), "erfc", std::erfc); });
  table.add({"atan2"}, [](A a) -> Item { return on_floats(a.number(0), a.number(1), "atan2", std::atan2); });
  table.add({"fmod"}, [](A a) -> Item { return on_floats(a.number(0), a.number(1), "fmod.Tensor", std::fmod); });
  table.add({"copysign"},
            [](A a) -> Item { return on_floats(a.number(0), a.number(1), "copysign.Tensor", std::copysign); });
  table.add({"degrees"}, [](A a) -> Item { return product_of(a.number(0), 180 / std::numbers::pi); });
  table.add({"radians"}, [](A a) -> Item { return product_of(a.number(0), std::numbers::pi / 180); });
}

}  // namespace

Scalar negation(const Scalar& truth) {
  return truth.is_known() ? !truth.to_bool() : Scalar::item(~truth.as(DType::kBool));
}

Scalar both(const Scalar& a, const Scalar& b) {
  if (a.is_known()) return a.to_bool() ? b : a;
  return b.is_known() ? both(b, a) : Scalar::item(a.as(DType::kBool) & b.as(DType::kBool));
}

Scalar either(const Scalar& a, const Scalar& b) {
  if (a.is_known()) return a.to_bool() ? a : b;
  return b.is_known() ? either(b, a) : Scalar::item(a.as(DType::kBool) | b.as(DType::kBool));
}

Scalar compare_equal(const Scalar& a, const Scalar& b) {
  if (a.kind() == NumberKind::kInt && b.kind() == NumberKind::kInt) {
    if (a.to_dim() == b.to_dim()) return true;
    if (known_ne(a.to_dim(), b.to_dim())) return false;
  } else if (a.is_known() && b.is_known()) {
    return a.to_double() == b.to_double() && a.imaginary() == b.imaginary();
  }
  return at_run_time("eq.Tensor", {a, b}, DType::kBool);
}

Scalar compare_less(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) {
    if (known_lt(a.to_dim(), b.to_dim())) return true;
    if (known_le(b.to_dim(), a.to_dim())) return false;
  } else if (is_known_real(a) && is_known_real(b)) {
    return a.to_double() < b.to_double();
  }
  return at_run_time("lt.Tensor", {a, b}, DType::kInt64);
}

Scalar sum_of(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) return a.to_dim() + b.to_dim();
  return on_floats(a, b, "add.Tensor", [](double x, double y) { return x + y; });
}

Scalar least_of(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) return min(a.to_dim(), b.to_dim());
  return on_floats(a, b, "minimum", [](double x, double y) { return y < x ? y : x; });
}

Scalar greatest_of(const Scalar& a, const Scalar& b) {
  if (are_whole(a, b)) return max(a.to_dim(), b.to_dim());
  return on_floats(a, b, "maximum", [](double x, double y) { return y > x ? y : x; });
}

Scalar as_float(const Scalar& number) {
  return number.is_known() ? number.to_double() : Scalar::item(number.as(DType::kFloat64));
}

Scalar are_equal(const Item& a, const Item& b) {
  const Nested nested;
  if (a.checked().is(Item::Kind::kChoice) || b.checked().is(Item::Kind::kChoice) || a.is(Item::Kind::kDict)) {
    refuse("comparing these values is not supported");
  }
  if (a.kind() != b.kind()) return false;
  if (a.is(Item::Kind::kNumber)) return compare_equal(a.number(), b.number());
  if (a.is(Item::Kind::kTensor)) return lower::call("eq.Tensor", {read(a.tensor()), read(b.tensor())}).scalar();
  if (!a.is(Item::Kind::kList) && !a.is(Item::Kind::kTuple)) return a.is_identical(b);
  const Items left = items_of(a);
  const Items right = items_of(b);
  Scalar result = left.size() == right.size();
  for (size_t i = 0; i < left.size() && !result.is(0); ++i) result = both(result, are_equal(left[i], right[i]));
  return result;
}

BuiltinTable number_builtins() {
  BuiltinTable table;
  add_arithmetic(table);
  add_comparisons(table);
  add_conversions(table);
  add_functions(table);
  return table;
}

}  // namespace pt2onnx::interpret
