#include "graph/scalar.h"

#include <cmath>

#include "graph/algebra.h"
#include "tensor/constant.h"

namespace pt2onnx::inline graph {
namespace {

void require_known(const Scalar& number) {
  if (number.is_known()) return;
  throw Error(kUnsupportedUse, "a number must be known at export time here, but it depends on the inputs")
      .help("compute it from constants, or give the input axis that it depends on a fixed size");
}

}  // namespace

Scalar Scalar::complex(double real, double imaginary) {
  Scalar number(real);
  number.kind_ = Kind::kComplex;
  number.imaginary_ = imaginary;
  return number;
}

Scalar Scalar::item(Value tensor) {
  require(!known_ne(tensor.numel(), 1), "a tensor of shape {} is not one number", tensor.shape());
  const DType dtype = tensor.dtype();
  if (is_integer(dtype)) return pt2onnx::to_dim(tensor);
  if (const Constant* known = tensor.constant()) {
    const std::vector<double> parts = known->doubles();
    if (is_complex(dtype)) return complex(parts.at(0), parts.at(1));
    return dtype == DType::kBool ? Scalar(parts.at(0) != 0) : Scalar(parts.at(0));
  }
  Scalar number;
  number.kind_ = is_complex(dtype) ? Kind::kComplex : Kind::kFloat;
  if (dtype == DType::kBool) number.kind_ = Kind::kBool;
  number.value_ = reshape(tensor, {});
  return number;
}

bool Scalar::is(double number) const { return is_known() && imaginary_ == 0 && to_double() == number; }

double Scalar::to_double() const {
  require_known(*this);
  return kind_ >= Kind::kFloat ? real_ : static_cast<double>(integer_.value());
}

double Scalar::imaginary() const {
  require_known(*this);
  return imaginary_;
}

bool Scalar::to_bool() const { return to_double() != 0 || imaginary_ != 0; }

Dim Scalar::to_dim() const {
  if (value_) return pt2onnx::to_dim(value_, kind_ == Kind::kBool ? Range{0, 1} : Range{});
  if (kind_ < Kind::kFloat) return integer_;
  require(std::abs(real_) < 0x1p63, "{} cannot be converted to an integer", real_);
  return static_cast<int64_t>(real_);
}

Value Scalar::as(DType dtype) const {
  if (value_) return cast(value_, dtype);
  if (!integer_.is_static()) return cast(to_value(integer_), dtype);
  if (is_complex(dtype)) {
    return view_as_complex(constant(component_dtype(dtype), {2}, {to_double(), imaginary_}));
  }
  if (kind_ >= Kind::kFloat) return constant(dtype, {}, {real_});
  return constant(Constant::from_ints(dtype, {}, {integer_.value()}));
}

DType Scalar::default_dtype() const {
  if (kind_ == Kind::kComplex) return DType::kComplex64;
  return kind_ == Kind::kFloat ? DType::kFloat32 : exact_dtype();
}

DType Scalar::exact_dtype() const {
  if (kind_ == Kind::kBool) return DType::kBool;
  if (kind_ == Kind::kInt) return DType::kInt64;
  return kind_ == Kind::kFloat ? DType::kFloat64 : DType::kComplex128;
}

}  // namespace pt2onnx::inline graph
