#include "target/capabilities.h"

#include <algorithm>
#include <sstream>
#include <string>

namespace pt2onnx::inline target {
namespace {

void forbid(onnx_format::OnnxSchema& signature, std::string_view type_variable, std::optional<DType> dtype) {
  for (auto* parameters : {&signature.inputs, &signature.outputs}) {
    for (onnx_format::OnnxSchema::Parameter& parameter : *parameters) {
      if (parameter.type_variable == type_variable) std::erase(parameter.dtypes, dtype);
    }
  }
}

/// Takes out of the signature the dtypes that the runtime cannot run. Returns whether it has a kernel at all.
bool narrow_to_kernels(std::string_view table, std::string_view op_type, std::string_view version,
                       onnx_format::OnnxSchema& signature) {
  const std::string key = fmt::format("\n{} {} ", op_type, version);
  for (size_t at = table.find(key); at != std::string_view::npos; at = table.find(key, at)) {
    at += key.size();
    std::istringstream words{std::string(table.substr(at, table.find('\n', at) - at))};
    std::string type_variable;
    words >> type_variable;
    if (type_variable == "*") return false;
    for (std::string name; words >> name;) forbid(signature, type_variable, dtype_named(name));
  }
  return true;
}

}  // namespace

Op spelling(Op op, int opset) {
  if (op == Op::kResize && opset < 10) return Op::kUpsample;
  if (op == Op::kScatterElements && opset < 11) return Op::kScatter;
  return op;
}

bool allows(const onnx_format::OnnxSchema::Parameter& parameter, DType dtype) {
  return std::find(parameter.dtypes.begin(), parameter.dtypes.end(), dtype) != parameter.dtypes.end();
}

bool Capabilities::takes(Op op, DType dtype) const { return has(op) && allows(signature(op).inputs.front(), dtype); }

bool Capabilities::gives(Op op, DType dtype) const { return has(op) && allows(signature(op).outputs.front(), dtype); }

const OperatorForm* Capabilities::lacking_form(const Node& node) const {
  for (const size_t position : entry(node.op).lacking_forms) {
    if (profile_.lacks[position].matches(node)) return &profile_.lacks[position];
  }
  return nullptr;
}

const Capabilities::Entry& Capabilities::entry(Op op) const {
  std::optional<Entry>& known = entries_.at(static_cast<size_t>(op));
  if (!known) known = look_up(op);
  return *known;
}

Capabilities::Entry Capabilities::look_up(Op op) const {
  const std::string_view op_type = to_string(spelling(op, opset()));
  const onnx_format::OnnxSchema* schema = onnx_format::find_onnx_schema(op_type, opset());
  if (schema == nullptr) return {.availability = Availability::kTooNew};
  Entry found{.signature = *schema};
  bool has_kernel = !profile_.operators || profile_.operators->contains(op_type);
  for (const std::string_view table : profile_.kernel_gaps) {
    for (const std::string& version : {std::to_string(schema->since_version), std::string("any")}) {
      has_kernel = narrow_to_kernels(table, op_type, version, found.signature) && has_kernel;
    }
  }
  for (auto* parameters : {&found.signature.inputs, &found.signature.outputs}) {
    for (onnx_format::OnnxSchema::Parameter& parameter : *parameters) {
      std::erase_if(parameter.dtypes, [&](DType dtype) { return profile_.absent_dtypes.contains(dtype); });
    }
  }
  for (size_t i = 0; i < profile_.lacks.size(); ++i) {
    const OperatorForm& form = profile_.lacks[i];
    if (form.op_type() != "*" && form.op_type() != op_type && form.op_type() != to_string(op)) continue;
    has_kernel = has_kernel && !form.is_whole_operator();
    found.lacking_forms.push_back(i);
  }
  if (!has_kernel) found.availability = Availability::kNoKernel;
  for (const std::string& name : profile_.avoid) {
    if (name == op_type || name == to_string(op)) found.availability = Availability::kAvoided;
  }
  return found;
}

}  // namespace pt2onnx::inline target
