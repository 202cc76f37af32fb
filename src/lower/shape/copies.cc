// Copies, conversions of dtype, and operators that overwrite a whole tensor.

#include "lower/lowering.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/shape.h"
#include "lower/shape/slices.h"

namespace pt2onnx::lower {
namespace {

Value convert(Value x, std::optional<DType> dtype) { return cast(x, dtype.value_or(x.dtype())); }

template <DType kDType>
Value convert_to(Value x) {
  return cast(x, kDType);
}

Value assign(Value x, Value source) { return broadcast_into(cast(source, x.dtype()), x.shape()); }

/// PyTorch leaves the added elements undefined.
Value resize(Value x, const Shape& shape) {
  const Dim count = product(shape);
  if (x.known_empty()) return zeros(shape, x.dtype());
  return reshape(narrow(pad_axis(flatten(x), 0, 0, max(count - x.numel(), 0)), 0, 0, count), shape);
}

}  // namespace

void register_copies(Registry& r) {
  const auto same = [](Value x) { return x; };
  r.add("clone lift_fresh_copy _lazy_clone _pin_memory prims::clone prims::device_put", same).complex();
  r.add("contiguous", same).complex().view(Viewing::kContiguous);
  r.add("detach alias data prims::view_of", same).complex().view(Viewing::kAlias);
  r.add("lift lift_fresh cpu cuda pin_memory", same).complex().view(Viewing::kItself);
  const auto unconverted = [](Value x, Ignored /*copy or strides*/) { return x; };
  r.add("to.prim_other", unconverted).complex().view(Viewing::kConverted);
  r.add("prims::copy_strided", unconverted).complex();

  r.add("_to_copy prims::convert_element_type", convert).complex();
  r.add("to.dtype to.device to.dtype_layout to.prim_Device to.prim_dtype to_dense _to_dense",
        [](Value x, std::optional<DType> dtype, Ignored /*copy or masked_grad*/) { return convert(x, dtype); })
      .complex()
      .view(Viewing::kConverted);
  r.add("type_as", [](Value x, Value like) { return cast(x, like.dtype()); }).complex().view(Viewing::kConverted);
  r.add("to.other", [](Value x, Value like, Ignored /*copy*/) { return cast(x, like.dtype()); })
      .complex()
      .view(Viewing::kConverted);
  r.add("_cast_Byte", convert_to<DType::kUInt8>);
  r.add("_cast_Char", convert_to<DType::kInt8>);
  r.add("_cast_Short", convert_to<DType::kInt16>);
  r.add("_cast_Int", convert_to<DType::kInt32>);
  r.add("_cast_Long", convert_to<DType::kInt64>);
  r.add("_cast_Half", convert_to<DType::kFloat16>);
  r.add("_cast_Float", convert_to<DType::kFloat32>);
  r.add("_cast_Double", convert_to<DType::kFloat64>);
  r.add("chalf", convert_to<DType::kComplex32>).complex();
  r.add("item _local_scalar_dense prims::item", Scalar::item).complex();

  r.add("copy copy_.Tensor fill.Tensor", assign).complex();
  r.add("fill.Scalar copy_.int copy_.float prims::fill", full_like).complex();
  r.add("zero", [](Value x) { return full_like(x, 0); }).complex();
  r.add("resize", resize).complex();
  r.add("resize_as", [](Value x, Value like) { return resize(x, like.shape()); }).complex();
}

}  // namespace pt2onnx::lower
