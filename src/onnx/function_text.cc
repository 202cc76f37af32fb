#include "onnx/function_text.h"

#include <onnx/defs/parser.h>

#include "tensor/constant.h"

namespace pt2onnx::onnx_format {
namespace {

template <typename Item, typename Field>
std::vector<Item> items_of(const Field& field) {
  return {field.begin(), field.end()};
}

Constant constant_of(const onnx::TensorProto& proto, DType dtype) {
  const Ints sizes = items_of<int64_t>(proto.dims());
  Ints ints = items_of<int64_t>(proto.int64_data());
  ints.insert(ints.end(), proto.int32_data().begin(), proto.int32_data().end());
  ints.insert(ints.end(), proto.uint64_data().begin(), proto.uint64_data().end());
  std::vector<double> reals = items_of<double>(proto.float_data());
  reals.insert(reals.end(), proto.double_data().begin(), proto.double_data().end());
  if (product(to_shape(sizes)) != std::ssize(ints) + std::ssize(reals)) {
    throw Error(kBadFile, "a tensor has {} values for the shape {}", ints.size() + reals.size(), to_shape(sizes));
  }
  if (!reals.empty()) return Constant::from_doubles(dtype, sizes, reals);
  if (!is_floating(dtype)) return Constant::from_ints(dtype, sizes, ints);
  return Constant::from_ints(byte_width(dtype) == 1 ? DType::kUInt8 : DType::kUInt16, sizes, ints);  // Bit patterns.
}

custom::Tensor tensor_of(const onnx::TensorProto& proto) {
  const std::optional<DType> dtype = dtype_from_onnx(proto.data_type());
  if (!dtype) throw Error(kBadFile, "a tensor has the unsupported element type {}", proto.data_type());
  const Constant constant = constant_of(proto, *dtype);
  custom::Tensor tensor{{std::string(to_string(*dtype)), items_of<custom::TensorType::Size>(proto.dims())},
                        std::string(constant.byte_size(), '\0')};
  constant.read(0, constant.numel(), reinterpret_cast<std::byte*>(tensor.bytes.data()));
  return tensor;
}

custom::Literal literal_of(const onnx::AttributeProto& proto) {
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return int64_t{proto.i()};
    case onnx::AttributeProto::FLOAT:
      return double{proto.f()};
    case onnx::AttributeProto::STRING:
      return proto.s();
    case onnx::AttributeProto::INTS:
      return items_of<int64_t>(proto.ints());
    case onnx::AttributeProto::FLOATS:
      return items_of<double>(proto.floats());
    case onnx::AttributeProto::STRINGS:
      return items_of<std::string>(proto.strings());
    case onnx::AttributeProto::TENSOR:
      return tensor_of(proto.t());
    default:
      break;
  }
  throw Error(kBadFile, "the attribute `{}` is not a number, a string, a list of them or a tensor", proto.name());
}

OnnxFunction::Step step_of(const onnx::NodeProto& proto) {
  OnnxFunction::Step step{{proto.domain().empty() ? proto.op_type() : proto.domain() + "::" + proto.op_type(),
                           items_of<std::string>(proto.input()), items_of<std::string>(proto.output())}};
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      step.node.attributes[attribute.name()] = literal_of(attribute);
    } else {
      step.references[attribute.name()] = attribute.ref_attr_name();
      // An empty literal of the declared type says what the argument has to become.
      if (attribute.type() == onnx::AttributeProto::FLOAT || attribute.type() == onnx::AttributeProto::FLOATS) {
        step.node.attributes[attribute.name()] = literal_of(attribute);
      }
    }
  }
  return step;
}

OnnxFunction function_of(const onnx::FunctionProto& proto) {
  OnnxFunction function{.domain = proto.domain(),
                        .name = proto.name(),
                        .overload = proto.overload(),
                        .inputs = items_of<std::string>(proto.input()),
                        .outputs = items_of<std::string>(proto.output())};
  for (const auto& entry : proto.opset_import()) function.opsets[entry.domain()] = static_cast<int>(entry.version());
  function.attribute_order = items_of<std::string>(proto.attribute());
  for (const std::string& name : proto.attribute()) function.attributes[name] = std::nullopt;
  for (const onnx::AttributeProto& attribute : proto.attribute_proto()) {
    function.attribute_order.push_back(attribute.name());
    function.attributes[attribute.name()] = literal_of(attribute);
  }
  for (const onnx::NodeProto& node : proto.node()) function.steps.push_back(step_of(node));
  return function;
}

}  // namespace

std::vector<OnnxFunction> parse_onnx_functions(const std::string& text) {
  std::vector<OnnxFunction> functions;
  onnx::OnnxParser parser(text);
  while (!parser.EndOfInput()) {
    onnx::FunctionProto proto;
    try {
      const auto status = parser.Parse(proto);
      if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
    } catch (const std::exception& error) {
      throw Error(kBadFile, "this is not a file of functions in ONNX's text format: {}", error.what());
    }
    functions.push_back(function_of(proto));
  }
  if (functions.empty()) throw Error(kBadFile, "this file of lowerings holds no function");
  return functions;
}

}  // namespace pt2onnx::onnx_format
