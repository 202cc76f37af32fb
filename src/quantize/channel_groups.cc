#include "quantize/channel_groups.h"

#include <algorithm>

namespace pt2onnx::quantize {
namespace {

bool is_channel_vector(Value operand, Value result) {
  return operand.constant() != nullptr && result.rank() > 0 && operand.shape() == Shape{result.size(-1)};
}

/// Whether the node ends by multiplying its last axis by constants, and perhaps adding others.
bool has_gains(const Node& node) {
  if (node.op != Op::kMul && node.op != Op::kLayerNormalization && node.op != Op::kRMSNormalization) return false;
  const auto is_vector = [&](Value operand) { return is_channel_vector(operand, node.output()); };
  if (!is_floating(node.output().dtype()) || node.outputs.size() != 1) return false;
  if (node.op == Op::kMul) return is_vector(node.input(0)) != is_vector(node.input(1));
  return !is_vector(node.input(0)) && std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_vector);
}

std::optional<int64_t> axis_after_reshaping(Value x, Value result, int64_t axis) {
  const Dim inner = product(subshape(x.shape(), axis + 1));
  for (int64_t place = result.rank() - 1; place >= 0; --place) {
    if (result.size(place) == x.size(axis) && product(subshape(result.shape(), place + 1)) == inner) return place;
  }
  return std::nullopt;
}

std::optional<int64_t> axis_after_reducing(const Node& node, int64_t axis) {
  const std::optional<Ints> listed = node.input(1) ? known_ints(node.input(1)) : std::nullopt;
  if (!listed || listed->empty()) return std::nullopt;
  const Ints axes = wrap_axes(*listed, node.input(0).rank());
  if (std::count(axes.begin(), axes.end(), axis) > 0) return std::nullopt;
  if (node.output().rank() == node.input(0).rank()) return axis;
  return axis - std::count_if(axes.begin(), axes.end(), [&](int64_t other) { return other < axis; });
}

/// Where the axis of the node's first input is in its result, if the node only moves or pools each channel by itself.
std::optional<int64_t> channel_axis_after(const Node& node, int64_t axis) {
  if (!has_one_result(node) || !is_floating(node.output().dtype())) return std::nullopt;
  if (has_trait(node.op, Trait::kReshaping)) return axis_after_reshaping(node.input(0), node.output(), axis);
  switch (node.op) {
    case Op::kCast:
    case Op::kIdentity:
    case Op::kLeakyRelu:
    case Op::kRelu:
      return axis;
    case Op::kAveragePool:
    case Op::kGlobalAveragePool:
    case Op::kGlobalMaxPool:
    case Op::kMaxPool:
      return axis == 1 ? std::optional(axis) : std::nullopt;
    case Op::kReduceMean:
      return axis_after_reducing(node, axis);
    case Op::kTranspose: {
      const Ints order = node.get_ints("perm");
      return std::find(order.begin(), order.end(), axis) - order.begin();
    }
    default:
      return std::nullopt;
  }
}

}  // namespace

bool has_one_result(const Node& node) {
  return std::all_of(node.outputs.begin() + 1, node.outputs.end(), [](Value other) { return other.data().uses == 0; });
}

FreeGroups::FreeGroups(const Graph& graph, const std::vector<WeightedLayer>& layers, const Scheme& scheme) {
  std::unordered_map<const Node*, const WeightedLayer*> firsts, lasts;
  for (const WeightedLayer& layer : layers) {
    if (scheme.takes_factors(layer)) firsts[layer.node] = lasts[layer.last] = &layer;
  }
  for (const Node* node : graph.main().nodes) {
    if (const auto first = firsts.find(node); first != firsts.end()) {
      Member* input = find(node->input(0));
      if (input != nullptr && input->axis == first->second->input_axis()) ++input->followed_uses;
    }
    if (const auto last = lasts.find(node); last != lasts.end()) {
      if (last->second->has_plain_bias()) begin(node->output(), last->second->result_axis());
    } else if (has_gains(*node)) {
      gains_[node] = static_cast<int>(parents_.size());
      begin(node->output(), node->output().rank() - 1);
    } else {
      follow(*node);
    }
  }
  number_closed_sets();
}

FreeGroups::Member* FreeGroups::find(Value value) {
  const auto found = value ? members_.find(&value.data()) : members_.end();
  return found == members_.end() ? nullptr : &found->second;
}

int FreeGroups::root(int set) {
  while (parents_[set] != set) set = parents_[set] = parents_[parents_[set]];
  return set;
}

void FreeGroups::begin(Value value, int64_t axis) {
  parents_.push_back(static_cast<int>(parents_.size()));
  members_.emplace(&value.data(), Member{parents_.back(), axis});
}

void FreeGroups::follow(const Node& node) {
  if (node.op == Op::kSizes || node.op == Op::kShape) {
    for (const Value input : node.inputs) {
      if (Member* member = find(input)) ++member->followed_uses;
    }
    return;
  }
  const auto pass_on = [&](Member& from, int64_t axis) {
    ++from.followed_uses;
    members_.emplace(&node.output().data(), Member{from.set, axis});
  };
  const auto whole = [&](size_t place) -> Member* {
    Member* member = find(node.input(place));
    if (member == nullptr || node.input(place).rank() != node.output().rank()) return nullptr;
    return node.input(place).size(member->axis) == node.output().size(member->axis) ? member : nullptr;
  };
  if (node.op == Op::kAdd) {
    Member *a = whole(0), *b = whole(1);
    if (a == nullptr || b == nullptr || a->axis != b->axis) return;
    parents_[root(b->set)] = root(a->set);
    ++b->followed_uses;
    pass_on(*a, a->axis);
  } else if (node.op == Op::kMul) {
    // Of a gate and a value, the value takes the factors.
    for (size_t place = 0; place < 2; ++place) {
      Member* member = node.input(place).data().uses == 1 ? whole(place) : nullptr;
      if (member != nullptr) return pass_on(*member, member->axis);
    }
  } else if (Member* member = find(node.input(0))) {
    if (const std::optional<int64_t> axis = channel_axis_after(node, member->axis)) pass_on(*member, *axis);
  }
}

void FreeGroups::number_closed_sets() {
  std::vector<bool> is_open(parents_.size());
  for (const auto& [value, member] : members_) {
    if (member.followed_uses != value->uses) is_open[root(member.set)] = true;
  }
  groups_.assign(parents_.size(), kNoIndex);
  for (int set = 0; set < std::ssize(parents_); ++set) {
    if (root(set) == set && !is_open[set]) groups_[set] = count_++;
  }
  for (int set = 0; set < std::ssize(parents_); ++set) groups_[set] = groups_[root(set)];
}

int FreeGroups::group_of(Value value) const {
  const auto found = members_.find(&value.data());
  return found == members_.end() ? kNoIndex : groups_[found->second.set];
}

int FreeGroups::group_begun_by(const Node& node) const {
  const auto found = gains_.find(&node);
  return found == gains_.end() ? kNoIndex : groups_[found->second];
}

}  // namespace pt2onnx::quantize
