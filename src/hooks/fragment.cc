#include "hooks/fragment.h"

#include <algorithm>
#include <set>

#include "graph/builder.h"
#include "hooks/standard_nodes.h"

namespace pt2onnx::hooks {
namespace {

Constant constant_of(const custom::Tensor& tensor) {
  Ints sizes;
  for (const auto& size : tensor.type.shape) {
    const auto* number = std::get_if<int64_t>(&size);
    if (number == nullptr || *number < 0) throw Error(kBadLowering, "a constant tensor has a size that is no number");
    sizes.push_back(*number);
  }
  const DType dtype = dtype_for_lowering(tensor.type.dtype);
  if (product(to_shape(sizes)) * byte_width(dtype) != std::ssize(tensor.bytes)) {
    throw Error(kBadLowering, "{} bytes are not a {} tensor of shape {}", tensor.bytes.size(), dtype, to_shape(sizes));
  }
  const auto* bytes = reinterpret_cast<const std::byte*>(tensor.bytes.data());
  return Constant::from_bytes(dtype, sizes, {bytes, bytes + tensor.bytes.size()});
}

Attribute attribute_of(const std::string& name, const custom::Literal& literal) {
  return std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, custom::Tensor>) {
          return Attribute::of(name, constant_of(value));
        } else {
          return Attribute::of(name, value);
        }
      },
      literal);
}

/// What ONNX's Constant makes of its one attribute.
Value constant_node(const std::vector<Attribute>& attributes) {
  using Kind = Attribute::Kind;
  if (attributes.size() != 1 || !attributes[0].strings.empty()) {
    throw Error(kBadLowering, "a Constant node needs one attribute, with numbers or a tensor");
  }
  const Attribute& value = attributes[0];
  if (value.tensor) return Builder::current().add_constant(*value.tensor);
  const bool is_list = value.kind == Kind::kInts || value.kind == Kind::kFloats;
  const Ints sizes = is_list ? Ints{std::ssize(value.ints) + std::ssize(value.floats)} : Ints{};
  return Builder::current().add_constant(value.kind == Kind::kInt || value.kind == Kind::kInts
                                             ? Constant::from_ints(DType::kInt64, sizes, value.ints)
                                             : Constant::from_doubles(DType::kFloat32, sizes, value.floats));
}

class FragmentBuilder {
 public:
  FragmentBuilder(const custom::Fragment& fragment, const CallSite& site, FunctionRef<ValueType(size_t)> result_type)
      : fragment_(fragment), site_(site), result_type_(result_type) {}

  Values build() {
    for (const custom::Node& node : fragment_.nodes) {
      if (node.outputs.empty()) throw Error(kBadLowering, "a {} node has no outputs", node.type);
      const Values outputs = emit(node);
      for (size_t i = 0; i < node.outputs.size(); ++i) values_[node.outputs[i]] = outputs[i];
    }
    Values results;
    for (const std::string& name : fragment_.results) results.push_back(value_named(name));
    return results;
  }

 private:
  Value value_named(const std::string& name) const {
    if (name.empty()) return {};
    const auto found = values_.find(name);
    const Value value = found != values_.end() ? found->second : site_.value_named(name);
    if (!value) throw Error(kBadLowering, "`{}` is neither a tensor argument nor the output of an earlier node", name);
    return value;
  }

  Values emit(const custom::Node& node) {
    const size_t split = node.type.rfind("::");
    const std::string domain = split == std::string::npos ? "" : node.type.substr(0, split);
    StandardNode plain{.type = split == std::string::npos ? node.type : node.type.substr(split + 2),
                       .opset = fragment_.opset != 0 ? fragment_.opset : site_.call().opset,
                       .output_count = node.outputs.size()};
    for (const std::string& input : node.inputs) plain.inputs.push_back(value_named(input));
    for (const auto& [name, literal] : node.attributes) plain.attributes.push_back(attribute_of(name, literal));
    if (!domain.empty() && domain != "onnx" && domain != "ai.onnx") return pass_through(domain, plain, node.outputs);

    if (plain.type == "Constant" && plain.output_count == 1) return {constant_node(plain.attributes)};
    const bool has_types = std::none_of(node.inputs.begin(), node.inputs.end(),
                                        [&](const std::string& input) { return untyped_.contains(input); });
    if (std::optional<Values> outputs = has_types ? adopt(plain) : std::nullopt) return *std::move(outputs);
    check_can_pass_through(plain, site_.call().opset);
    return pass_through("", plain, node.outputs);
  }

  Values pass_through(const std::string& domain, const StandardNode& node, const std::vector<std::string>& names) {
    std::vector<ValueType> types;
    bool has_untyped = false;
    for (const std::string& name : names) {
      const std::optional<ValueType> type = type_of(name);
      if (!type) untyped_.insert(name);
      has_untyped = has_untyped || !type;
      types.push_back(type.value_or(ValueType{}));
    }
    const Values outputs = Builder::current().emit_custom(domain, node.type, node.inputs, node.attributes, types);
    outputs[0].node().is_opaque = has_untyped;
    return outputs;
  }

  std::optional<ValueType> type_of(const std::string& name) const {
    const std::vector<std::string>& results = fragment_.results;
    const size_t index = std::find(results.begin(), results.end(), name) - results.begin();
    const bool is_result = index < results.size();
    if (is_result && site_.call().results.size() == results.size()) return result_type_(index);
    if (const auto found = fragment_.types.find(name); found != fragment_.types.end()) {
      return site_.resolve(found->second);
    }
    return is_result ? std::optional(result_type_(index)) : std::nullopt;
  }

  const custom::Fragment& fragment_;
  const CallSite& site_;
  FunctionRef<ValueType(size_t)> result_type_;
  std::map<std::string, Value> values_;
  // Their types in the graph are placeholders, so only nodes that pass through may use them.
  std::set<std::string> untyped_;
};

}  // namespace

Values build_fragment(const custom::Fragment& fragment, const CallSite& site,
                      FunctionRef<ValueType(size_t index)> result_type) {
  return FragmentBuilder(fragment, site, result_type).build();
}

}  // namespace pt2onnx::hooks
