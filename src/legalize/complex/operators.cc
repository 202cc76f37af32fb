#include "legalize/complex/operators.h"

#include "legalize/complex/parts.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

/// For operators that only move or add elements, and never touch a last axis that they are not told about.
Values on_pairs(const Node& node) {
  Values inputs = node.inputs;
  for (Value& input : inputs) input = holds_complex(input) ? view_as_real(input) : input;
  const auto count_from_front = [&](size_t index, int64_t rank) {
    if (node.input(index)) inputs[index] = ints(wrap_axes(constant_ints(node, index), rank));
  };
  if (node.op == Op::kSlice) count_from_front(3, node.input(0).rank());
  if (node.op == Op::kUnsqueeze) count_from_front(1, node.output().rank());
  if (node.op == Op::kSqueeze) count_from_front(1, node.input(0).rank());
  if (node.op == Op::kWhere) inputs[0] = unsqueeze(inputs[0], {-1});
  if (node.op == Op::kExpand || node.op == Op::kTile) inputs[1] = concat({inputs[1], ints({1})}, 0);
  if (node.op == Op::kReshape) inputs[1] = concat({inputs[1], ints({2})}, 0);
  Values outputs = Builder::current().emit_like(node, inputs);
  for (Value& output : outputs) output = view_as_complex(assume_shape(output, with_size(output.shape(), -1, 2)));
  return outputs;
}

/// For operators that are linear over the reals in all their complex inputs together.
Value on_each_part(const Node& node) {
  Values re = node.inputs, im = node.inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!holds_complex(node.input(i))) continue;
    const Parts z = parts_of(node.input(i));
    re[i] = z.re;
    im[i] = z.im;
  }
  return to_complex({redo(node, re), redo(node, im)});
}

/// For operators that are linear in each of their first two inputs, and then add any third.
Value bilinear(const Node& node) {
  const Parts a = parts_of(node.input(0)), b = parts_of(node.input(1));
  const Parts bias = node.input(2) ? parts_of(node.input(2)) : Parts{};
  return to_complex({redo(node, {a.re, b.re, bias.re}) - redo(node, {a.im, b.im}),
                     redo(node, {a.re, b.im, bias.im}) + redo(node, {a.im, b.re})});
}

Value cast_complex(const Node& node) {
  const Value x = node.input(0);
  const DType to = node.output().dtype();
  if (!holds_complex(x)) return to_complex(parts_of(cast(x, component_dtype(to))));
  if (is_complex(to)) return view_as_complex(cast(view_as_real(x), component_dtype(to)));
  const Parts z = parts_of(x);
  return to == DType::kBool ? cast(z.re, to) | cast(z.im, to) : cast(z.re, to);
}

Value single_result(const Node& node) {
  const auto input = [&](size_t index) { return parts_of(node.input(index)); };
  switch (node.op) {
    case Op::kCast:
      return cast_complex(node);
    case Op::kTranspose: {
      Ints order = node.get_ints("perm");
      order.push_back(std::ssize(order));
      return view_as_complex(transpose(view_as_real(node.input(0)), order));
    }
    case Op::kShape:
      return op::Shape(view_as_real(node.input(0)),
                       {.end = node.get_int("start") + node.output().size(0).value(), .start = node.get_int("start")});
    case Op::kScatterElements:
    case Op::kScatterND:
      return node.get_string("reduction") == "none" || node.get_string("reduction") == "add" ? on_each_part(node)
                                                                                             : Value();
    case Op::kAveragePool:
    case Op::kCol2Im:
    case Op::kCompress:
    case Op::kCumSum:
    case Op::kDepthToSpace:
    case Op::kFlatten:
    case Op::kGatherElements:
    case Op::kGlobalAveragePool:
    case Op::kPad:
    case Op::kReduceMean:
    case Op::kReduceSum:
    case Op::kTrilu:
      return on_each_part(node);
    case Op::kConv:
    case Op::kConvTranspose:
    case Op::kMatMul:
    case Op::kMul:
      return bilinear(node);
    case Op::kDiv:
      return to_complex(input(0) / input(1));
    case Op::kReciprocal:
      return to_complex(reciprocal(input(0)));
    case Op::kExp:
      return to_complex(exponential(input(0)));
    case Op::kLog:
      return to_complex(logarithm(input(0)));
    case Op::kSqrt:
      return to_complex(square_root(input(0)));
    case Op::kPow:
      return to_complex(power(input(0), input(1)));
    case Op::kSin:
      return to_complex(sine(input(0)));
    case Op::kCos:
      return to_complex(cosine(input(0)));
    case Op::kSinh:
      return to_complex(hyperbolic_sine(input(0)));
    case Op::kCosh:
      return to_complex(hyperbolic_cosine(input(0)));
    case Op::kEqual:
      return equal(input(0).re, input(1).re) & equal(input(0).im, input(1).im);
    case Op::kIsNaN:
    case Op::kIsInf:
      return redo(node, {input(0).re}) | redo(node, {input(0).im});
    case Op::kNonZero:
      return op::NonZero(cast(node.input(0), DType::kBool));
    default:
      return {};
  }
}

}  // namespace

Replacement compute_with_reals(const Node& node) {
  switch (node.op) {
    case Op::kAdd:
    case Op::kConcat:
    case Op::kExpand:
    case Op::kGather:
    case Op::kGatherND:
    case Op::kIdentity:
    case Op::kNeg:
    case Op::kReshape:
    case Op::kSlice:
    case Op::kSplit:
    case Op::kSqueeze:
    case Op::kSub:
    case Op::kTile:
    case Op::kUnsqueeze:
    case Op::kWhere:
      return on_pairs(node);
    default:
      if (const Value result = single_result(node)) return {result};
      refuse("ONNX has no complex numbers, and {} cannot be computed on their parts", node.op_type());
  }
}

}  // namespace pt2onnx::legalize
