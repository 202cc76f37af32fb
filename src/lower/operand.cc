#include "lower/operand.h"

#include <utility>

namespace pt2onnx::lower {
namespace {

std::string_view describe(const Operand& operand) {
  switch (operand.kind()) {
    case Operand::Kind::kNone:
      return "None";
    case Operand::Kind::kValue:
      return operand.value().is_sequence() ? "a list whose length is only known at run time" : "a tensor";
    case Operand::Kind::kQuantized:
      return "a quantized tensor";
    case Operand::Kind::kScalar:
      return "a number";
    case Operand::Kind::kString:
      return "a string";
    case Operand::Kind::kList:
      break;
  }
  return "a list";
}

void expect(const Operand& operand, Operand::Kind kind, std::string_view wanted) {
  if (operand.kind() != kind) refuse("the operator is given {} where it needs {}", describe(operand), wanted);
}

}  // namespace

Operand::Operand(Value value) : kind_(value ? Kind::kValue : Kind::kNone) { tensor_.integers = value; }
Operand::Operand(const Quantized& tensor) : kind_(Kind::kQuantized), tensor_(tensor) {}
Operand::Operand(DType dtype) : Operand(c10_number(dtype)) {}
Operand::Operand(std::string_view text) : kind_(Kind::kString), string_(text) {}
Operand::Operand(std::vector<Operand> items) : kind_(Kind::kList), items_(std::move(items)) {}

Value Operand::value() const {
  if (kind_ == Kind::kScalar) return scalar_.as(scalar_.default_dtype());
  expect(*this, Kind::kValue, "a plain tensor");
  return tensor_.integers;
}

Scalar Operand::scalar() const {
  if (kind_ == Kind::kValue && !tensor_.integers.is_sequence()) return Scalar::item(tensor_.integers);
  expect(*this, Kind::kScalar, "a number");
  return scalar_;
}

const Quantized& Operand::quantized() const {
  expect(*this, Kind::kQuantized, "a quantized tensor");
  return tensor_;
}

std::string_view Operand::string() const {
  expect(*this, Kind::kString, "a string");
  return string_;
}

const std::vector<Operand>& Operand::items() const {
  expect(*this, Kind::kList, "a list of known length");
  return items_;
}

}  // namespace pt2onnx::lower
