// A value that float16 can serve is replaced by a Cast to float32 of its narrow form. A user that can run narrow takes
// that form instead, so the only casts that stay are those around the steps that need float32.

#include "optimize/precision.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "optimize/match.h"
#include "tensor/arithmetic.h"

namespace pt2onnx {
namespace {

constexpr Code kFloat16Overflow{"float16-overflow"};
constexpr DType kWide = DType::kFloat32;
constexpr DType kNarrow = DType::kFloat16;
constexpr float kLargestNarrow = 65504;
/// Leaves room to add an activation, as is done to a mask.
constexpr float kLargestOperand = 16384;
constexpr float kSmallestNormal = 0x1p-14F;
/// Smaller weights stay wide for the users that do: frequencies and scales cost nothing and need their digits.
constexpr int64_t kLargestWideWeight = 1024;

enum class Role : uint8_t {
  kLayer,     // Narrows its operands: this is where the time and the weights are.
  kFollower,  // Is narrow if its operands are.
  kWide,      // May leave float16's range, or sums many numbers, or counts positions.
};

Role role_of(const Node& node) {
  if (has_trait(node.op, Trait::kLayer)) return Role::kLayer;
  const bool follows = has_trait(node.op, Trait::kModerate) ||
                       (node.op == Op::kMul && node.input(0) != node.input(1)) ||
                       (node.op == Op::kDiv && std::abs(node.input(1).known_number().value_or(0)) >= 1);
  return follows ? Role::kFollower : Role::kWide;
}

bool is_wide_tensor(Value value) { return value && !value.is_sequence() && value.dtype() == kWide; }

/// The places of the inputs that take the dtype in which the node computes.
Ints operand_places(const Node& node) {
  Ints places = iota(0, node.op == Op::kResize ? 1 : std::ssize(node.inputs));
  std::erase_if(places, [&](int64_t place) { return !is_wide_tensor(node.input(place)); });
  return places;
}

bool finite_elements_fit(const Constant& tensor, float limit) {
  const std::optional<Transposition> view = as_transposition(tensor);
  return all_elements<float>(view ? view->source : tensor,
                             [=](float x) { return (std::abs(x) > limit) == (std::abs(x) == INFINITY); });
}

bool is_small_weight(Value value) { return value && value.constant() && !value.data().name.empty(); }

/// A mask's huge numbers would become infinite, and hide a whole row that they only made even.
Value with_moderate_numbers(Value mask) {
  const Value clipped = op::Clip(mask, Scalar(-kLargestOperand).as(kWide), Scalar(kLargestOperand).as(kWide));
  return where(equal(mask, lowest(kWide)), mask, clipped);
}

class Narrower {
 public:
  void narrow_inputs() {
    Values& inputs = Builder::current().graph().main().inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value old = inputs[i];
      if (!is_wide_tensor(old)) continue;
      inputs_[&old.node()] = Builder::current().add_input(old.data().name, {kNarrow, old.shape()});
      inputs[i] = inputs.back();
      inputs.pop_back();
    }
  }

  Replacement visit(const Node& node) {
    if (const auto input = inputs_.find(&node); input != inputs_.end()) return {widened(input->second)};
    if (node.op == Op::kWeight) return visit_weight(node);
    if (node.op == Op::kCast) return visit_cast(node);
    const Role role = role_of(node);
    const Ints places = role == Role::kWide ? Ints() : operand_places(node);
    if (places.empty() || !(role == Role::kLayer ? is_narrow_layer(node, places) : follows(node, places))) return {};

    Values inputs = node.inputs;
    for (const int64_t place : places) {
      const bool is_mask = node.op == Op::kAttention && place == 3 && !is_narrow(inputs[place]);
      inputs[place] = narrowed(is_mask ? with_moderate_numbers(inputs[place]) : inputs[place]);
    }
    Values results = Builder::current().emit_like(node, std::move(inputs));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].dtype() == kNarrow) results[i] = widened(assume_shape(results[i], node.output(i).shape()));
    }
    return results;
  }

  Value narrowed(Value value) const { return is_narrow(value) ? narrow_.at(&value.data()) : cast(value, kNarrow); }

 private:
  bool is_narrow(Value value) const { return narrow_.contains(&value.data()); }

  Value widened(Value narrow) {
    const Value wide = cast(narrow, kWide);
    narrow_[&wide.data()] = narrow;
    return wide;
  }

  Replacement visit_weight(const Node& node) {
    const std::string& name = node.output().data().name;
    if (node.weight->dtype() != kWide || name.empty() || is_narrow(node.output())) return {};
    if (!finite_elements_fit(*node.weight, kLargestNarrow)) {
      warn(Error(kFloat16Overflow, "the weight `{}` has numbers beyond float16's range", name)
               .help("it stays float32, and so do the operators that use it"));
      return {};
    }
    if (!node.is_opaque && node.weight->numel() <= kLargestWideWeight) return {};
    const Value narrow = Builder::current().add_weight(name, converted(*node.weight, kNarrow), node.is_opaque);
    narrow.node().is_tied = node.is_tied;
    return {widened(narrow)};
  }

  /// Flags and bytes are exact in float16.
  Replacement visit_cast(const Node& node) {
    const Value x = node.input(0);
    const bool is_exact = x.dtype() == DType::kBool || (is_integer(x.dtype()) && byte_width(x.dtype()) == 1);
    return is_exact && node.output().dtype() == kWide ? Replacement{widened(cast(x, kNarrow))} : Replacement();
  }

  bool is_narrow_layer(const Node& node, const Ints& places) const {
    if (producer(node.input(0), Op::kDequantizeLinear)) return false;
    // An outer product of frequencies and positions is no layer.
    const bool has_weight = is_small_weight(node.input(1)) && (node.op != Op::kMatMul || node.input(0).size(-1) != 1);
    const auto is_unfit = [&](int64_t place) {
      const Node& source = node.input(place).node();
      const bool is_mask = node.op == Op::kAttention && place == 3;
      return source.weight && !is_mask && !finite_elements_fit(*source.weight, kLargestNarrow);
    };
    const auto is_narrow_at = [&](int64_t place) { return is_narrow(node.input(place)); };
    return (has_weight || std::any_of(places.begin(), places.end(), is_narrow_at)) &&
           std::none_of(places.begin(), places.end(), is_unfit);
  }

  bool follows(const Node& node, const Ints& places) const {
    bool has_narrow_operand = node.op == Op::kGather && is_small_weight(node.input(0));
    for (const int64_t place : places) {
      const Value operand = node.input(place);
      if (is_narrow(operand)) {
        has_narrow_operand = true;
        continue;
      }
      if (!operand.constant() || !finite_elements_fit(*operand.constant(), kLargestOperand)) return false;
      // An epsilon must not vanish.
      const double number = std::abs(operand.known_number().value_or(0));
      if (number > 0 && number < kSmallestNormal) return false;
    }
    return has_narrow_operand;
  }

  std::unordered_map<const Node*, Value> inputs_;
  std::unordered_map<const ValueData*, Value> narrow_;
};

}  // namespace

void use_float16(const PrecisionOptions& options) {
  Narrower narrower;
  if (!options.keep_io_dtypes) narrower.narrow_inputs();
  rewrite([&](const Node& node) { return narrower.visit(node); });
  if (options.keep_io_dtypes) return;
  for (Value& output : Builder::current().graph().main().outputs) {
    if (is_wide_tensor(output)) output = narrower.narrowed(output);
  }
}

}  // namespace pt2onnx
