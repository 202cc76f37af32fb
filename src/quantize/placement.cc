#include "quantize/placement.h"

#include <algorithm>
#include <unordered_set>

#include "tensor/views.h"

namespace pt2onnx::quantize {
namespace {

std::vector<WeightedLayer> covered_layers(Graph& graph, const Scheme& scheme) {
  std::vector<WeightedLayer> layers = find_weighted_layers(graph);
  std::erase_if(layers, [&](const WeightedLayer& layer) { return !scheme.covers(layer); });
  return layers;
}

bool is_fixed_clip(const Node& node) {
  if (node.op != Op::kRelu && node.op != Op::kClip) return false;
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [](Value end) { return !end || end.constant(); });
}

/// How many of the node's first inputs are data, if it is one that runtimes compute in integers between pairs.
size_t integer_operands(const Node& node) {
  switch (node.op) {
    case Op::kAdd:
    case Op::kConcat:
      return node.inputs.size();
    case Op::kAveragePool:
    case Op::kGlobalAveragePool:
    case Op::kMaxPool:
      return has_one_result(node) ? 1 : 0;
    default:
      return 0;
  }
}

}  // namespace

Placement::Placement(Graph& graph, const Scheme& given)
    : scheme(given), layers(covered_layers(graph, given)), groups(graph, layers, given) {
  for (const Node* node : graph.main().nodes) {
    if (is_fixed_clip(*node) && node->input(0).data().uses == 1) clips_[&node->input(0).data()] = node;
  }
  for (const WeightedLayer& layer : layers) {
    Step step{{layer.node}, static_cast<int>(steps.size())};
    if (layer.last != layer.node) step.nodes.push_back(layer.last);
    if (scheme.observes(layer)) step.inputs = {activation(layer.input(), layer.input_axis())};
    if (scheme.rounds_result(layer)) round_result(step, layer.result_axis());
    step.result_group = groups.group_of(layer.last->output());
    steps.push_back(std::move(step));
  }
  if (scheme.rounds_activations() && scheme.needs_rounded_results()) add_steps_between_layers(graph.main());
  add_costly_groups();
  if (scheme.rounds_activations()) allow_what_products_can_undo();
  if (scheme.rounds_activations() && !scheme.needs_rounded_results()) add_skip_connections(graph.main());
}

int Placement::activation(Value value, int64_t axis) {
  const auto [entry, is_new] = indices_.try_emplace({&value.data(), axis}, activations.size());
  if (is_new) activations.push_back({{axis, groups.group_of(value), entry->second}, value});
  return entry->second;
}

int Placement::find_activation(Value value) const {
  const auto found = indices_.find({&value.data(), 1});
  return found == indices_.end() ? kNoIndex : found->second;
}

void Placement::round_result(Step& step, int64_t axis) {
  const auto clip = clips_.find(&step.nodes.back()->output().data());
  if (clip != clips_.end()) step.nodes.push_back(clip->second);
  step.result = activation(step.nodes.back()->output(), axis);
}

// Rounding there only pays on the way from one convolution to another.
void Placement::add_steps_between_layers(const Block& main) {
  std::unordered_set<const ValueData*> wanted, rounded;
  for (const Step& step : steps) {
    if (step.result == kNoIndex || layers[step.layer].kind != WeightedLayer::Kind::kConvolution) continue;
    wanted.insert(&activations[step.inputs.front()].value.data());
    rounded.insert(&activations[step.result].value.data());
  }
  for (auto node = main.nodes.rbegin(); node != main.nodes.rend(); ++node) {
    const size_t count = is_fixed_clip(**node) ? 1 : integer_operands(**node);
    if (count == 0 || !wanted.contains(&(*node)->output().data())) continue;
    for (size_t i = 0; i < count; ++i) wanted.insert(&(*node)->input(i).data());
  }
  for (const Node* node : main.nodes) {
    const size_t count = integer_operands(*node);
    if (count == 0 || !wanted.contains(&node->output().data())) continue;
    const auto is_rounded = [&](Value input) { return rounded.contains(&input.data()); };
    if (!std::all_of(node->inputs.begin(), node->inputs.end(), is_rounded)) continue;
    Step step{{node}};
    for (const Value input : node->inputs) step.inputs.push_back(find_activation(input));
    round_result(step, 1);
    // The greatest of some integers needs no arithmetic if they keep their meaning.
    if (node->op == Op::kMaxPool) activations[step.result].range_of = activations[step.inputs.front()].range_of;
    rounded.insert(&activations[step.result].value.data());
    steps.push_back(std::move(step));
  }
}

// An activation by itself can have factors too, if a Mul takes them in or out and all layers on it can do the rest.
void Placement::add_costly_groups() {
  std::vector<bool> is_barred(activations.size());
  for (const Step& step : steps) {
    const bool takes_factors = step.layer != kNoIndex && scheme.takes_factors(layers[step.layer]);
    for (const int input : step.inputs) is_barred[input] = is_barred[input] || !takes_factors;
    if (step.result == kNoIndex) continue;
    is_barred[step.result] = is_barred[step.result] || !takes_factors || !layers[step.layer].has_plain_bias() ||
                             step.nodes.back()->op == Op::kClip;
  }
  group_count_ = groups.count();
  for (size_t i = 0; i < activations.size(); ++i) {
    if (activations[i].group == kNoIndex && !is_barred[i]) activations[i].group = group_count_++;
  }
  for (Step& step : steps) {
    if (step.result != kNoIndex) step.result_group = activations[step.result].group;
  }
}

void Placement::allow_what_products_can_undo() {
  for (Activation& tensor : activations) {
    tensor.may_exempt_channels = tensor.axis == tensor.value.rank() - 1;
    tensor.may_scale_rows = tensor.may_exempt_channels && scheme.spells_integer_products();
  }
  for (const Step& step : steps) {
    const bool is_product = step.layer != kNoIndex && layers[step.layer].kind == WeightedLayer::Kind::kProduct;
    for (const int input : step.inputs) {
      activations[input].may_scale_rows &= is_product;
      activations[input].may_exempt_channels &= is_product && !layers[step.layer].is_shared && step.result == kNoIndex;
    }
    if (step.result == kNoIndex) continue;
    activations[step.result].may_scale_rows = activations[step.result].may_exempt_channels = false;
  }
}

// With both operands in integers, the sum can be part of the convolution's kernel.
void Placement::add_skip_connections(const Block& main) {
  for (const Node* node : main.nodes) {
    for (size_t place = 0; place < 2 && node->op == Op::kAdd; ++place) {
      const int skip = find_activation(node->input(place));
      if (skip == kNoIndex || node->input(1 - place).node().op != Op::kConv) continue;
      if (activations[skip].may_exempt_channels) continue;
      if (activations[skip].group == kNoIndex || is_free(activations[skip].group)) {
        skip_connections[node] = {place, skip};
      }
    }
  }
}

Survey Placement::survey() const {
  Survey survey{.activations = {activations.begin(), activations.end()},
                .rounds_activations = scheme.rounds_activations(),
                .is_symmetric = scheme.activation_dtype() == DType::kInt8};
  for (int group = 0; group < group_count_; ++group) survey.is_free.push_back(is_free(group));
  std::map<WeightedLayer::Key, int> matrices;
  for (size_t i = 0; i < layers.size(); ++i) {
    const WeightedLayer& layer = layers[i];
    const Node& node = *layer.node;
    Survey::Layer entry{layer.name(), std::string(node.op_type()), layer.rows, scheme.grid_of(layer)};
    entry.matrix = matrices.try_emplace(layer.key(), i).first->second;
    entry.is_tied = layer.is_tied;
    entry.input = steps[i].inputs.empty() ? kNoIndex : steps[i].inputs.front();
    entry.result_group = steps[i].result_group;
    if (layer.bias && layer.has_plain_bias()) entry.bias = *layer.bias.constant();
    if (layer.kind == WeightedLayer::Kind::kConvolution) {
      if (!layer.bias) entry.bias = expanded(Constant::from_doubles(DType::kFloat32, {}, {0}), {layer.rows.sizes()[0]});
      entry.kernel = to_ints(subshape(node.input(1).shape(), 2));
      entry.strides = node.get_ints("strides");
      entry.pads = node.get_ints("pads");
      entry.dilations = node.get_ints("dilations");
      entry.groups = node.get_int("group");
    }
    survey.layers.push_back(std::move(entry));
  }
  return survey;
}

}  // namespace pt2onnx::quantize
