#include "onnx/schemas.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "onnx/schema_registry.h"

namespace pt2onnx::onnx_format {
namespace {

std::optional<DType> element_dtype(const onnx::TypeProto& type) {
  const onnx::TypeProto& item = type.has_sequence_type() ? type.sequence_type().elem_type() : type;
  return item.has_tensor_type() ? dtype_from_onnx(item.tensor_type().elem_type()) : std::nullopt;
}

std::vector<OnnxSchema::Parameter> describe(const std::vector<onnx::OpSchema::FormalParameter>& formals) {
  std::vector<OnnxSchema::Parameter> parameters;
  for (const auto& formal : formals) {
    std::vector<DType> dtypes;
    for (const onnx::DataType type : formal.GetTypes()) {
      if (const auto dtype = element_dtype(onnx::Utils::DataTypeUtils::ToTypeProto(type))) dtypes.push_back(*dtype);
    }
    std::sort(dtypes.begin(), dtypes.end());
    dtypes.erase(std::unique(dtypes.begin(), dtypes.end()), dtypes.end());
    parameters.push_back({formal.GetName(), formal.GetTypeStr(), std::move(dtypes)});
  }
  return parameters;
}

std::optional<Attribute> default_value(const std::string& name, const onnx::AttributeProto& proto) {
  using Kind = Attribute::Kind;
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return Attribute{.name = name, .kind = Kind::kInt, .ints = {proto.i()}};
    case onnx::AttributeProto::FLOAT:
      return Attribute{.name = name, .kind = Kind::kFloat, .floats = {proto.f()}};
    case onnx::AttributeProto::STRING:
      return Attribute{.name = name, .kind = Kind::kString, .strings = {proto.s()}};
    case onnx::AttributeProto::INTS:
      return Attribute{.name = name, .kind = Kind::kInts, .ints = {proto.ints().begin(), proto.ints().end()}};
    case onnx::AttributeProto::FLOATS:
      return Attribute{.name = name, .kind = Kind::kFloats, .floats = {proto.floats().begin(), proto.floats().end()}};
    case onnx::AttributeProto::STRINGS:
      return Attribute{
          .name = name, .kind = Kind::kStrings, .strings = {proto.strings().begin(), proto.strings().end()}};
    default:
      return std::nullopt;
  }
}

OnnxSchema describe(const onnx::OpSchema& source) {
  OnnxSchema schema{source.SinceVersion(), describe(source.inputs()), describe(source.outputs()), {}};
  for (const auto& [name, attribute] : source.attributes()) {
    schema.attributes.push_back({name, default_value(name, attribute.default_value)});
  }
  std::sort(schema.attributes.begin(), schema.attributes.end(),
            [](const auto& a, const auto& b) { return a.name < b.name; });
  return schema;
}

}  // namespace

int newest_opset() {
  return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().LastReleaseVersionMap().at(onnx::ONNX_DOMAIN);
}

const OnnxSchema* find_onnx_schema(std::string_view op_type, int opset) {
  const onnx::OpSchema* source = schema_registry().GetSchema(std::string(op_type), opset);
  if (source == nullptr || source->Deprecated()) return nullptr;

  static std::mutex mutex;
  static std::unordered_map<const onnx::OpSchema*, OnnxSchema> described;
  const std::lock_guard lock(mutex);
  const auto known = described.find(source);
  return &(known != described.end() ? known : described.emplace(source, describe(*source)).first)->second;
}

}  // namespace pt2onnx::onnx_format
