// The `_foreach` operators, which apply another operator to each tensor of a list.

#include <algorithm>
#include <array>
#include <string>

#include "lower/lowering.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

/// An operator's name as a template argument.
template <size_t kSize>
struct Name {
  // NOLINTNEXTLINE(*-avoid-c-arrays): only a literal's own type carries its length.
  constexpr Name(const char (&text)[kSize]) { std::copy_n(text, kSize, letters.begin()); }
  std::array<char, kSize> letters{};
};

/// Each call gets its own item of the arguments that are lists, and the whole of the others.
Values call_for_each(std::string_view name, const Operands& arguments) {
  const auto is_list = [](const Operand& argument) { return argument.kind() == Operand::Kind::kList; };
  const auto first_list = std::find_if(arguments.begin(), arguments.end(), is_list);
  if (first_list == arguments.end()) refuse("the list's length must be known at export time");
  const size_t count = first_list->items().size();
  Values results;
  for (size_t i = 0; i < count; ++i) {
    Operands own;
    for (const Operand& argument : arguments) {
      require(!is_list(argument) || argument.items().size() == count, "the lists differ in length");
      own.push_back(is_list(argument) ? argument.items()[i] : argument);
    }
    results.push_back(call(name, own).value());
  }
  return results;
}

template <Name kName, typename... Arguments>
Values each(Arguments... arguments) {
  return call_for_each(kName.letters.data(), {arguments...});
}

template <Name... kNames>
void register_unary(Registry& r) {
  (r.add(std::string("_foreach_") + kNames.letters.data(), each<kNames, const Operand&>), ...);
}

}  // namespace

void register_foreach(Registry& r) {
  using O = const Operand&;
  register_unary<"abs", "acos", "asin", "atan", "ceil", "cos", "cosh", "erf", "erfc", "exp", "expm1", "floor", "frac",
                 "lgamma", "log", "log10", "log1p", "log2", "max", "neg", "reciprocal", "round", "rsqrt", "sigmoid",
                 "sign", "sin", "sinh", "sqrt", "tan", "tanh", "trunc">(r);
  r.add("_foreach_add.List _foreach_add.Tensor", each<"add.Tensor", O, O, O>);
  r.add("_foreach_add.Scalar _foreach_add.ScalarList", each<"add.Scalar", O, O>);
  r.add("_foreach_sub.List", each<"sub.Tensor", O, O, O>);
  r.add("_foreach_sub.Scalar _foreach_sub.ScalarList", each<"sub.Scalar", O, O>);
  r.add("_foreach_mul.List _foreach_mul.Tensor _foreach_mul.Scalar _foreach_mul.ScalarList", each<"mul.Tensor", O, O>);
  r.add("_foreach_div.List _foreach_div.Tensor _foreach_div.Scalar _foreach_div.ScalarList", each<"div.Tensor", O, O>);
  r.add("_foreach_pow.List _foreach_pow.ScalarAndTensor", each<"pow.Tensor_Tensor", O, O>);
  r.add("_foreach_pow.Scalar _foreach_pow.ScalarList", each<"pow.Tensor_Scalar", O, O>);
  r.add(
      "_foreach_maximum.List _foreach_maximum.Scalar _foreach_maximum.ScalarList _foreach_clamp_min.List "
      "_foreach_clamp_min.Scalar _foreach_clamp_min.ScalarList",
      each<"maximum", O, O>);
  r.add(
      "_foreach_minimum.List _foreach_minimum.Scalar _foreach_minimum.ScalarList _foreach_clamp_max.List "
      "_foreach_clamp_max.Scalar _foreach_clamp_max.ScalarList",
      each<"minimum", O, O>);
  r.add("_foreach_lerp.List _foreach_lerp.Scalar _foreach_lerp.ScalarList", each<"lerp.Tensor", O, O, O>);
  r.add("_foreach_addcmul.Scalar _foreach_addcmul.ScalarList", each<"addcmul", O, O, O, O>);
  r.add("_foreach_addcdiv.Scalar _foreach_addcdiv.ScalarList", each<"addcdiv", O, O, O, O>);
  r.add("_foreach_norm.Scalar", [](O tensors, O order, O dtype) {
    return call_for_each("linalg_vector_norm", {tensors, order, std::nullopt, false, dtype});
  });
}

}  // namespace pt2onnx::lower::math
