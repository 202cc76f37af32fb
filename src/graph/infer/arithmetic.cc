// Types of element-wise operators, reductions, matrix products and generators.

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/algebra.h"
#include "graph/infer/rules.h"

namespace pt2onnx::inline graph::infer {
namespace {

Shape broadcast_inputs(const Node& node) {
  Shape shape;
  for (const Value input : node.inputs) shape = broadcast(shape, input.shape());
  return shape;
}

Shape reduced(const Shape& shape, const Ints& axes, bool keep) {
  Shape result;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_reduced = std::find(axes.begin(), axes.end(), axis) != axes.end();
    if (!is_reduced || keep) result.push_back(is_reduced ? 1 : shape[axis]);
  }
  return result;
}

Shape matrix_product(const Shape& a, const Shape& b) {
  require(!a.empty() && !b.empty(), "a matrix product needs tensors of rank 1 or more");
  const Dim inner = b.size() == 1 ? b.front() : b[b.size() - 2];
  require(!known_ne(a.back(), inner), "shapes {} and {} cannot be multiplied", a, b);
  Shape shape = broadcast(subshape(a, 0, -2), subshape(b, 0, -2));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

Shape gemm(const Node& node) {
  const auto oriented = [&](size_t input, IntName flag) {
    const Shape& shape = node.input(input).shape();
    ensure(shape.size() == 2, "Gemm is given shape {}", shape);
    return node.get_int(flag) != 0 ? Shape{shape[1], shape[0]} : shape;
  };
  return matrix_product(oriented(0, "transA"), oriented(1, "transB"));
}

/// The equation has an arrow and no spaces.
Shape einsum(const Node& node) {
  std::string_view rest = node.get_string("equation");
  std::map<char, Dim> sizes;
  Shape elided;
  for (const Value input : node.inputs) {
    const size_t end = rest.find_first_of(",-");
    ensure(end != std::string_view::npos, "an Einsum equation lacks an operand or its arrow");
    const std::string_view term = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    int64_t axis = 0;
    for (size_t i = 0; i < term.size(); ++i) {
      if (term[i] != '.') {
        Dim& size = sizes.try_emplace(term[i], 1).first->second;
        size = broadcast(size, input.size(axis++));
        continue;
      }
      const int64_t count = input.rank() - (std::ssize(term) - 3);
      elided = broadcast(elided, subshape(input.shape(), axis, axis + count));
      axis += count;
      i += 2;
    }
  }
  Shape shape;
  for (size_t i = 1; i < rest.size(); i += rest[i] == '.' ? 3 : 1) {
    shape = join(shape, rest[i] == '.' ? elided : Shape{sizes.at(rest[i])});
  }
  return shape;
}

Dim range_length(const Node& node) {
  if (is_integer(node.input(0).dtype())) {
    const auto element = [&](size_t i) { return elements_of(node.input(i)).front(); };
    return max(ceil_div(element(1) - element(0), element(2)), 0);
  }
  const std::optional<double> start = node.input(0).known_number();
  const std::optional<double> limit = node.input(1).known_number();
  const std::optional<double> step = node.input(2).known_number();
  if (!start || !limit || !step) return Dim::unknown();
  const double length = std::ceil((*limit - *start) / *step);
  require(length < 0x1p62, "a range from {} to {} in steps of {} has no end", *start, *limit, *step);
  return static_cast<int64_t>(std::max(length, 0.0));
}

Types top_k(Node& node) {
  const Value x = node.input(0);
  const Shape shape = with_size(x.shape(), axis_of(node, x.rank()), elements_of(node.input(1)).front());
  return {{x.dtype(), shape}, {DType::kInt64, shape}};
}

Types generator(const Node& node) {
  const Value like = node.input(0);
  const DType otherwise = like ? like.dtype() : DType::kFloat32;
  return {{node.find("dtype") != nullptr ? node.get_dtype("dtype") : otherwise,
           like ? like.shape() : to_shape(node.get_ints("shape"))}};
}

}  // namespace

Types arithmetic(Node& node) {
  const Value x = node.input(0);
  // clang-format off
  switch (node.op) {
    case Op::kAbs: case Op::kAcos: case Op::kAcosh: case Op::kAsin: case Op::kAsinh: case Op::kAtan: case Op::kAtanh:
    case Op::kBitwiseNot: case Op::kCeil: case Op::kClip: case Op::kCos: case Op::kCosh: case Op::kElu: case Op::kErf:
    case Op::kExp: case Op::kFloor: case Op::kGelu: case Op::kHardSigmoid: case Op::kHardSwish: case Op::kLeakyRelu:
    case Op::kLog: case Op::kMish: case Op::kNeg: case Op::kNot: case Op::kPRelu: case Op::kReciprocal: case Op::kRelu:
    case Op::kRound: case Op::kSelu: case Op::kSigmoid: case Op::kSign: case Op::kSin: case Op::kSinh:
    case Op::kSoftplus: case Op::kSqrt: case Op::kTan: case Op::kTanh:
      check_same_dtype(node);
      return {x.type()};
    case Op::kAdd: case Op::kAnd: case Op::kBitShift: case Op::kBitwiseAnd: case Op::kBitwiseOr: case Op::kBitwiseXor:
    case Op::kDiv: case Op::kMax: case Op::kMin: case Op::kMod: case Op::kMul: case Op::kOr: case Op::kSub:
    case Op::kXor:
      check_same_dtype(node);
      [[fallthrough]];
    case Op::kPow:
      return {{x.dtype(), broadcast_inputs(node)}};
    case Op::kEqual: case Op::kGreater: case Op::kGreaterOrEqual: case Op::kIsInf: case Op::kIsNaN: case Op::kLess:
    case Op::kLessOrEqual:
      check_same_dtype(node);
      return {{DType::kBool, broadcast_inputs(node)}};
    case Op::kReduceL1: case Op::kReduceL2: case Op::kReduceMax: case Op::kReduceMean: case Op::kReduceMin:
    case Op::kReduceProd: case Op::kReduceSum:
      if (node.input(1) && node.input(1).known_empty()) node.inputs.pop_back();
      return {{x.dtype(), reduced(x.shape(), axes_of(node, 1, x.rank(), iota(0, x.rank())),
                                  node.get_int("keepdims") != 0)}};
    case Op::kRandomNormal: case Op::kRandomNormalLike: case Op::kRandomUniform: case Op::kRandomUniformLike:
      return generator(node);
    // clang-format on
    case Op::kWhere:
      ensure(x.dtype() == DType::kBool, "the condition of Where is {}", x.dtype());
      check_same_dtype(node, 1);
      return {{node.input(1).dtype(), broadcast_inputs(node)}};
    case Op::kCast:
      return {{node.get_dtype("to"), x.shape()}};
    case Op::kSoftmax:
    case Op::kLogSoftmax:
      axis_of(node, x.rank());
      return {x.type()};
    case Op::kCumSum:
      axes_of(node, 1, x.rank(), {});
      if (node.input(1).rank() != 0) node.inputs[1] = to_value(elements_of(node.input(1)).front());
      return {x.type()};
    case Op::kArgMax:
    case Op::kArgMin:
      return {{DType::kInt64, reduced(x.shape(), {axis_of(node, x.rank())}, node.get_int("keepdims") != 0)}};
    case Op::kTopK:
      return top_k(node);
    case Op::kMatMul:
      check_same_dtype(node);
      return {{x.dtype(), matrix_product(x.shape(), node.input(1).shape())}};
    case Op::kMatMulInteger:
      return {{DType::kInt32, matrix_product(x.shape(), node.input(1).shape())}};
    case Op::kGemm:
      check_same_dtype(node);
      return {{x.dtype(), gemm(node)}};
    case Op::kEinsum:
      check_same_dtype(node);
      return {{x.dtype(), einsum(node)}};
    case Op::kRange:
      check_same_dtype(node);
      return {{x.dtype(), {range_length(node)}}};
    default:
      return {};
  }
}

}  // namespace pt2onnx::inline graph::infer
