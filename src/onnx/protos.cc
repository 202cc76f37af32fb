#include "onnx/protos.h"

#include <bit>

#include "tensor/packing.h"

namespace pt2onnx::onnx_format {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are copied as they are, and ONNX is little-endian");

int32_t element_type(DType dtype) {
  if (onnx_number(dtype) == 0) refuse("ONNX has no type for {} tensors", dtype);
  return static_cast<int32_t>(onnx_number(dtype));
}

}  // namespace

void fill(onnx::ValueInfoProto& proto, const std::string& name, const ValueType& type, AxisNames* axis_names) {
  proto.set_name(name);
  onnx::TypeProto* item = proto.mutable_type();
  if (type.is_sequence) item = item->mutable_sequence_type()->mutable_elem_type();
  item->mutable_tensor_type()->set_elem_type(element_type(type.dtype));
  onnx::TensorShapeProto& shape = *item->mutable_tensor_type()->mutable_shape();
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    const Dim size = type.shape[axis];
    onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (size.is_static()) {
      dimension.set_dim_value(size.value());
    } else if (axis_names != nullptr && !(type.is_sequence && size.is_unknown())) {
      dimension.set_dim_param(axis_names->of(size, name, axis));
    }
  }
}

void fill(onnx::AttributeProto& proto, const Attribute& attribute) {
  proto.set_name(attribute.name);
  switch (attribute.kind) {
    case Attribute::Kind::kInt:
      proto.set_type(onnx::AttributeProto::INT);
      proto.set_i(attribute.ints.at(0));
      break;
    case Attribute::Kind::kFloat:
      proto.set_type(onnx::AttributeProto::FLOAT);
      proto.set_f(static_cast<float>(attribute.floats.at(0)));
      break;
    case Attribute::Kind::kString:
      proto.set_type(onnx::AttributeProto::STRING);
      proto.set_s(attribute.strings.at(0));
      break;
    case Attribute::Kind::kInts:
      proto.set_type(onnx::AttributeProto::INTS);
      proto.mutable_ints()->Add(attribute.ints.begin(), attribute.ints.end());
      break;
    case Attribute::Kind::kFloats:
      proto.set_type(onnx::AttributeProto::FLOATS);
      for (const double value : attribute.floats) proto.add_floats(static_cast<float>(value));
      break;
    case Attribute::Kind::kStrings:
      proto.set_type(onnx::AttributeProto::STRINGS);
      for (const std::string& value : attribute.strings) proto.add_strings(value);
      break;
    case Attribute::Kind::kTensor:
      proto.set_type(onnx::AttributeProto::TENSOR);
      fill(*proto.mutable_t(), "", attribute.tensor.value());
      break;
  }
}

void fill(onnx::TensorProto& proto, const std::string& name, const Constant& tensor) {
  fill_without_data(proto, name, tensor);
  if (tensor.numel() == 0) return;
  std::string& data = *proto.mutable_raw_data();
  data.resize(static_cast<size_t>(tensor.byte_size()));
  tensor.read(0, tensor.numel(), reinterpret_cast<std::byte*>(data.data()));
}

void fill_without_data(onnx::TensorProto& proto, const std::string& name, const Constant& tensor) {
  if (!name.empty()) proto.set_name(name);
  const std::optional<Ints> int4 = int4_sizes(tensor);
  const Ints& sizes = int4 ? *int4 : tensor.sizes();
  proto.set_data_type(int4 ? onnx::TensorProto::INT4 : element_type(tensor.dtype()));
  proto.mutable_dims()->Add(sizes.begin(), sizes.end());
}

}  // namespace pt2onnx::onnx_format
