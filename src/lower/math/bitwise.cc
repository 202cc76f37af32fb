// Operators on the bits of integers.

#include "lower/lowering.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

Value bitwise_xor(Value a, Value b) { return a.dtype() == DType::kBool ? op::Xor(a, b) : op::BitwiseXor(a, b); }

Value shift_left(Value x, Value count) { return op::BitShift(x, count, {.direction = "LEFT"}); }
Value shift_right(Value x, Value count) { return op::BitShift(x, count, {.direction = "RIGHT"}); }

}  // namespace

void register_bitwise(Registry& r) {
  r.add("bitwise_not prims::bitwise_not", [](Value x) { return ~x; });
  r.add(
       "bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor __and__.Tensor __and__.Scalar "
       "prims::bitwise_and",
       [](Value a, Value b) { return a & b; })
      .promote(Promote::kCommon);
  r.add("bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor __or__.Tensor __or__.Scalar prims::bitwise_or",
        [](Value a, Value b) { return a | b; })
      .promote(Promote::kCommon);
  r.add(
       "bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor __xor__.Tensor __xor__.Scalar "
       "prims::bitwise_xor",
       bitwise_xor)
      .promote(Promote::kCommon);
  r.add(
       "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar bitwise_left_shift.Scalar_Tensor "
       "__lshift__.Tensor __lshift__.Scalar prims::shift_left",
       shift_left)
      .promote(Promote::kCommon);
  r.add(
       "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar bitwise_right_shift.Scalar_Tensor "
       "__rshift__.Tensor __rshift__.Scalar prims::shift_right_arithmetic",
       shift_right)
      .promote(Promote::kCommon);
}

}  // namespace pt2onnx::lower::math
