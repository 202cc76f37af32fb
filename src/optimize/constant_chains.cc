#include "optimize/constant_chains.h"

#include <algorithm>
#include <unordered_map>

#include "graph/builder.h"
#include "graph/fold.h"
#include "optimize/match.h"

namespace pt2onnx::optimize {
namespace {

/// A step may be this much larger than the constants that it comes from: reducing it takes time.
constexpr int64_t kMostSwelling = 8;
constexpr int64_t kMostSwellingElements = int64_t{1} << 20;
/// A mask or a table that is made from nothing may be stored, up to this size.
constexpr int64_t kFreeBytes = 4096;

/// What a value is, though the graph still computes it.
struct Known {
  Value constant;
  int64_t largest_source_bytes = 0;
};

class ChainFolder {
 public:
  /// The constant that should take the place of the node's result, if one should.
  Value visit(const Node& node) {
    if (node.inputs.empty() || node.outputs.size() != 1 || node.op == Op::kSizes) return {};
    const Value result = node.output();
    if (result.is_sequence() || !is_static(result.shape())) return {};
    if (!std::all_of(node.inputs.begin(), node.inputs.end(), [&](Value x) { return !x || known(x).constant; }))
      return {};

    Node copy{.op = node.op, .attributes = node.attributes, .blocks = node.blocks};
    std::string name;
    int64_t source_bytes = 0;
    for (const Value input : node.inputs) {
      const Known operand = input ? known(input) : Known();
      copy.inputs.push_back(operand.constant);
      source_bytes = std::max(source_bytes, operand.largest_source_bytes);
      if (input && name.empty()) name = operand.constant.data().name;
    }
    if (!known_le(result.numel(), std::max(kMostSwelling * source_bytes, kMostSwellingElements))) return {};
    const std::optional<Constant> tensor = fold_at_any_size(copy, result.type());
    if (!tensor) return {};
    const Value constant = Builder::current().add_weight(name, *tensor);
    known_[&result.data()] = {constant, source_bytes};
    return tensor->byte_size() <= std::max(source_bytes, kFreeBytes) ? constant : Value();
  }

 private:
  Known known(Value value) const {
    if (const Constant* tensor = foldable(value)) return {value, tensor->byte_size()};
    const auto found = known_.find(&value.data());
    return found == known_.end() ? Known() : found->second;
  }

  std::unordered_map<const ValueData*, Known> known_;
};

}  // namespace

void fold_constant_chains() {
  ChainFolder folder;
  std::unordered_map<const Node*, Value> constants;
  for (const Node* node : schedule(Builder::current().graph())) {
    if (const Value constant = folder.visit(*node)) constants[node] = constant;
  }
  replace_results(constants);
}

}  // namespace pt2onnx::optimize
