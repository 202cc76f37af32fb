#include "quantize/layers.h"

#include <map>
#include <optional>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/walk.h"
#include "tensor/views.h"

namespace pt2onnx::quantize {
namespace {

/// A shorter row would not be much larger than its scale.
constexpr int64_t kShortestRow = 16;

bool is_ordinary_float(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

enum class Stored : uint8_t { kFloats, kIntegers };

/// Constants without a name are the tables of lowerings, such as a Fourier basis, and were not learnt.
std::optional<WeightedLayer> layer_of(Stored as, WeightedLayer::Kind kind, const Node& node, Value weight,
                                      bool is_transposed) {
  const bool is_convolution = kind == WeightedLayer::Kind::kConvolution;
  if (!is_convolution && weight.rank() != 2) return std::nullopt;
  for (; is_ordinary_float(weight.dtype()); weight = weight.node().input(0)) {
    const Node* swap = is_convolution ? nullptr : producer(weight, Op::kTranspose);
    if (swap != nullptr) is_transposed ^= swap->get_ints("perm") != Ints{0, 1};
    if (swap == nullptr && producer(weight, Op::kCast) == nullptr) break;
  }
  if (as == Stored::kIntegers && kind == WeightedLayer::Kind::kProduct && weight.dtype() == DType::kInt8) {
    const Constant* integers = weight.constant();
    if (integers == nullptr || integers->numel() == 0 || node.input(2) || weight == node.input(1)) return std::nullopt;
    return WeightedLayer{kind,   &node,         &node,
                         weight, is_transposed, is_transposed ? transposed(*integers, {1, 0}) : *integers};
  }
  if (as == Stored::kIntegers) {
    const Node* source = is_convolution || is_transposed ? nullptr : given_integers(weight);
    if (source == nullptr) return std::nullopt;
    const Constant rows = reshaped(*source->input(0).constant(), to_ints(weight.shape()));
    return WeightedLayer{kind, &node, &node, weight, false, rows, node.input(2)};
  }
  const Constant* stored = weight.constant();
  if (!stored || !is_ordinary_float(weight.dtype()) || weight.data().name.empty() || stored->numel() == 0)
    return std::nullopt;
  const Constant matrix = reshaped(*stored, {stored->sizes()[0], stored->numel() / stored->sizes()[0]});
  const Constant rows = is_transposed ? transposed(matrix, {1, 0}) : matrix;
  if (!is_convolution && rows.sizes()[1] < kShortestRow) return std::nullopt;
  return WeightedLayer{kind, &node, &node, weight, is_transposed, rows, node.input(2)};
}

std::optional<WeightedLayer> as_layer(const Node& node, Stored as) {
  using enum WeightedLayer::Kind;
  switch (node.op) {
    case Op::kMatMul:
      return layer_of(as, kProduct, node, node.input(1), true);
    case Op::kGemm:
      if (node.get_float("alpha") != 1 || node.get_float("beta") != 1) return std::nullopt;
      return layer_of(as, kProduct, node, node.input(1), node.get_int("transB") == 0);
    case Op::kConv:
      return layer_of(as, kConvolution, node, node.input(1), false);
    case Op::kGather:
      // A table that is merely indexed, such as one of rotary angles, needs its digits.
      if (node.get_int("axis") != 0 || !node.location->operator_name.starts_with("aten::embedding"))
        return std::nullopt;
      return layer_of(as, kLookup, node, node.input(0), false);
    default:
      return std::nullopt;
  }
}

void absorb_bias(WeightedLayer& layer, const Node& addition, Value addend) {
  const bool is_bias = addend.constant() != nullptr && addend.shape() == Shape{layer.rows.sizes()[0]};
  if (!is_bias || layer.bias || layer.node->output().data().uses != 1 || addition.scope != layer.node->scope) return;
  layer.last = &addition;
  layer.bias = addend;
}

void absorb_scales(WeightedLayer& layer, const Node& scaling, Value factor) {
  const bool fits =
      factor.constant() != nullptr && (factor.shape() == Shape{layer.rows.sizes()[0]} || factor.numel() == 1);
  if (!fits || layer.weight.dtype() != DType::kInt8 || layer.node->output().data().uses != 1) return;
  if (scaling.scope != layer.node->scope || scaling.output().rank() != layer.node->output().rank()) return;
  layer.last = &scaling;
  layer.row_scales = factor;
}

std::vector<WeightedLayer> find_layers(Graph& graph, Stored as) {
  std::vector<WeightedLayer> layers;
  std::unordered_map<const Node*, size_t> products;
  std::map<WeightedLayer::Key, int> kinds, users;
  for (const Node* node : schedule(graph)) {
    for (size_t i = 0; i < 2 && (node->op == Op::kAdd || node->op == Op::kMul); ++i) {
      const auto product = products.find(&node->input(i).node());
      if (product == products.end()) continue;
      (node->op == Op::kAdd ? absorb_bias : absorb_scales)(layers[product->second], *node, node->input(1 - i));
    }
    std::optional<WeightedLayer> layer = as_layer(*node, as);
    if (!layer) continue;
    if (layer->kind == WeightedLayer::Kind::kProduct) products[node] = layers.size();
    kinds[layer->key()] |= layer->kind == WeightedLayer::Kind::kLookup ? 1 : 2;
    ++users[layer->key()];
    layers.push_back(*std::move(layer));
  }
  for (WeightedLayer& layer : layers) {
    layer.is_tied = kinds[layer.key()] == 3;
    layer.is_shared = users[layer.key()] > 1;
  }
  return layers;
}

}  // namespace

Value WeightedLayer::input() const { return resolve(node->input(kind == Kind::kLookup ? 1 : 0)); }

Value WeightedLayer::upright(Value x) const { return input_axis() == x.rank() - 1 ? x : swap_axes(x, 0, 1); }

int64_t WeightedLayer::input_axis() const {
  if (kind == Kind::kConvolution) return 1;
  return node->op == Op::kGemm && node->get_int("transA") != 0 ? 0 : node->input(0).rank() - 1;
}

bool WeightedLayer::has_plain_bias() const {
  return !bias || (bias.constant() != nullptr && bias.shape() == Shape{rows.sizes()[0]});
}

Value WeightedLayer::with_bias(Value product) const {
  return cast(bias ? product + cast(resolve(bias), product.dtype()) : product, dtype());
}

std::vector<WeightedLayer> find_weighted_layers(Graph& graph) { return find_layers(graph, Stored::kFloats); }

std::vector<WeightedLayer> find_layers_with_given_integers(Graph& graph) {
  return find_layers(graph, Stored::kIntegers);
}

const Node* given_integers(Value matrix) {
  const Node* regrouping = producer(matrix, Op::kReshape);
  const Node* source = producer(regrouping != nullptr ? regrouping->input(0) : matrix, Op::kDequantizeLinear);
  if (source == nullptr || !source->location->operator_name.starts_with("torchao::")) return nullptr;
  const auto is_known = [](Value input) { return input && input.constant() != nullptr; };
  const Value integers = source->input(0);
  if (!is_known(integers) || !is_known(source->input(1)) || !is_known(source->input(2))) return nullptr;
  if (integers.dtype() != DType::kInt8 || integers.rank() != 2 || integers.known_empty()) return nullptr;
  const bool has_rows = source->input(1).shape() == Shape{integers.size(0)} && source->get_int("axis") == 0;
  return has_rows && matrix.size(1).value() % integers.size(1).value() == 0 ? source : nullptr;
}

}  // namespace pt2onnx::quantize
