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
#include "optimize/peaks.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::optimize {
namespace {

constexpr Code kFloat16Overflow{"float16-overflow"};
constexpr DType kWide = DType::kFloat32;

struct NarrowRange {
  float largest;
  /// Leaves room to add an activation, as is done to a mask, and for inputs other than those that were measured.
  float largest_operand;
  float smallest_normal;
};

constexpr NarrowRange kFloat16Range{65504, 0x1p14F, 0x1p-14F};
constexpr NarrowRange kBFloat16Range{0x1.FEp127F, 0x1p126F, 0x1p-126F};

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
Value with_moderate_numbers(Value mask, float limit) {
  const Value clipped = op::Clip(mask, Scalar(-limit).as(kWide), Scalar(limit).as(kWide));
  return where(equal(mask, lowest(kWide)), mask, clipped);
}

class Narrower {
 public:
  explicit Narrower(const PrecisionOptions& options)
      : dtype_(options.dtype), range_(dtype_ == DType::kFloat16 ? kFloat16Range : kBFloat16Range) {
    if (!options.peaks) return;
    large_ = values_beyond(range_.largest_operand, *options.peaks);
    overflowing_ = values_beyond(range_.largest, *options.peaks);
  }

  void narrow_inputs() {
    Values& inputs = Builder::current().graph().main().inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value old = inputs[i];
      if (!is_wide_tensor(old) || stays_wide("input", old.data().name, old)) continue;
      inputs_[&old.node()] = Builder::current().add_input(old.data().name, {dtype_, old.shape()});
      inputs[i] = inputs.back();
      inputs.pop_back();
      if (is_large(old)) large_inputs_.insert(&old.node());
    }
  }

  void narrow_outputs() {
    Graph& graph = Builder::current().graph();
    for (size_t i = 0; i < graph.output_names.size(); ++i) {
      Value& output = graph.main().outputs[i];
      if (is_wide_tensor(output) && !stays_wide("output", graph.output_names[i], output)) output = narrowed(output);
    }
  }

  Replacement visit(const Node& node) {
    if (const auto input = inputs_.find(&node); input != inputs_.end()) {
      return {large_inputs_.contains(&node) ? as_large(input->second) : widened(input->second)};
    }
    if (node.op == Op::kWeight) return visit_weight(node);
    if (node.op == Op::kCast) return visit_cast(node);
    const Role role = role_of(node);
    const Ints places = role == Role::kWide ? Ints() : operand_places(node);
    if (places.empty() || has_large_numbers(node, places)) return {};
    if (!(role == Role::kLayer ? is_narrow_layer(node, places) : follows(node, places))) return {};

    Values inputs = node.inputs;
    for (const int64_t place : places) {
      const bool is_mask = node.op == Op::kAttention && place == 3 && !is_narrow(inputs[place]);
      inputs[place] = narrowed(is_mask ? with_moderate_numbers(inputs[place], range_.largest_operand) : inputs[place]);
    }
    Values results = Builder::current().emit_like(node, std::move(inputs));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].dtype() == dtype_) results[i] = widened(assume_shape(results[i], node.output(i).shape()));
    }
    return results;
  }

 private:
  Value narrowed(Value value) const { return is_narrow(value) ? narrow_.at(&value.data()) : cast(value, dtype_); }
  bool is_large(Value value) const { return large_.contains(&value.data()); }

  Value as_large(Value narrow) {
    const Value wide = cast(narrow, kWide);
    large_.insert(&wide.data());
    return wide;
  }

  bool stays_wide(const char* role, const std::string& name, Value value) const {
    if (!overflowing_.contains(&value.data())) return false;
    warn(Error(kFloat16Overflow, "the {} `{}` has numbers beyond {}'s range", role, name, dtype_)
             .help("it stays float32"));
    return true;
  }

  bool has_large_numbers(const Node& node, const Ints& places) const {
    const auto is_large_at = [&](int64_t place) {
      return is_large(node.input(place)) && !(node.op == Op::kAttention && place == 3);
    };
    return std::any_of(places.begin(), places.end(), is_large_at) ||
           std::any_of(node.outputs.begin(), node.outputs.end(), [&](Value output) { return is_large(output); });
  }

  bool is_narrow(Value value) const { return narrow_.contains(&value.data()); }

  Value widened(Value narrow) {
    const Value wide = cast(narrow, kWide);
    narrow_[&wide.data()] = narrow;
    return wide;
  }

  Replacement visit_weight(const Node& node) {
    const std::string& name = node.output().data().name;
    if (node.weight->dtype() != kWide || name.empty() || is_narrow(node.output())) return {};
    if (!finite_elements_fit(*node.weight, range_.largest)) {
      warn(Error(kFloat16Overflow, "the weight `{}` has numbers beyond {}'s range", name, dtype_)
               .help("it stays float32, and so do the operators that use it"));
      return {};
    }
    if (!node.is_opaque && node.weight->numel() <= kLargestWideWeight) return {};
    const Value narrow = Builder::current().add_weight(name, converted(*node.weight, dtype_), node.is_opaque);
    narrow.node().is_tied = node.is_tied;
    return {widened(narrow)};
  }

  /// Flags and bytes are exact in 16 bits.
  Replacement visit_cast(const Node& node) {
    const Value x = node.input(0);
    const bool is_exact = x.dtype() == DType::kBool || (is_integer(x.dtype()) && byte_width(x.dtype()) == 1);
    return is_exact && node.output().dtype() == kWide ? Replacement{widened(cast(x, dtype_))} : Replacement();
  }

  bool is_narrow_layer(const Node& node, const Ints& places) const {
    if (producer(node.input(0), Op::kDequantizeLinear)) return false;
    // An outer product of frequencies and positions is no layer.
    const bool has_weight = is_small_weight(node.input(1)) && (node.op != Op::kMatMul || node.input(0).size(-1) != 1);
    const auto is_unfit = [&](int64_t place) {
      const Node& source = node.input(place).node();
      const bool is_mask = node.op == Op::kAttention && place == 3;
      return source.weight && !is_mask && !finite_elements_fit(*source.weight, range_.largest);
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
      if (!operand.constant() || !finite_elements_fit(*operand.constant(), range_.largest_operand)) return false;
      // An epsilon must not vanish.
      const double number = std::abs(operand.known_number().value_or(0));
      if (number > 0 && number < range_.smallest_normal) return false;
    }
    return has_narrow_operand;
  }

  DType dtype_;
  NarrowRange range_;
  std::unordered_set<const ValueData*> large_, overflowing_;
  std::unordered_set<const Node*> large_inputs_;
  std::unordered_map<const Node*, Value> inputs_;
  std::unordered_map<const ValueData*, Value> narrow_;
};

}  // namespace

void narrow_floats(const PrecisionOptions& options) {
  Narrower narrower(options);
  if (!options.keep_io_dtypes) narrower.narrow_inputs();
  rewrite([&](const Node& node) { return narrower.visit(node); });
  if (!options.keep_io_dtypes) narrower.narrow_outputs();
}

}  // namespace pt2onnx::optimize
