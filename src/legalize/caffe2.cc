#include "legalize/caffe2.h"

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/rewrite.h"

namespace pt2onnx::legalize {
namespace {

using Attributes = std::vector<Attribute>;

constexpr int64_t kUnsignedShift = 128;

Ints to_nhwc() { return {0, 2, 3, 1}; }
Ints to_nchw() { return {0, 3, 1, 2}; }

[[noreturn]] void refuse_scheme(std::string_view what) {
  throw Error(kUnsupportedUse, "Caffe2's int8 operators cannot take {}", what)
      .help("quantize the model statically and per tensor, as the `qnnpack` qconfig does, or leave out --caffe2-int8");
}

/// The scale and zero point of a QuantizeLinear or DequantizeLinear.
struct Grid {
  explicit Grid(const Node& node) {
    if (!node.input(1).known_number() || !node.input(2).known_number()) refuse_scheme("several or changing scales");
    scale = *node.input(1).known_number();
    zero_point = static_cast<int64_t>(*node.input(2).known_number());
  }
  bool operator==(const Grid&) const = default;

  double scale = 0;
  int64_t zero_point = 0;
};

Value emit(std::string type, Values inputs, Attributes attributes, const Shape& shape, DType dtype = DType::kUInt8) {
  return Builder::current().emit_custom("caffe2", std::move(type), std::move(inputs), std::move(attributes),
                                        {{dtype, shape}})[0];
}

Attributes onto(const Grid& grid, Attributes attributes = {}) {
  attributes.push_back(Attribute::of("Y_scale", grid.scale));
  attributes.push_back(Attribute::of("Y_zero_point", grid.zero_point));
  return attributes;
}

Shape permuted(const Shape& shape, const Ints& axes) {
  Shape result;
  for (const int64_t axis : axes) result.push_back(shape[static_cast<size_t>(axis)]);
  return result;
}

// What x is this permutation of, if it is one.
Value before_permute(Value x, const Ints& axes) {
  return x.node().custom_type == "Int8Transpose" && x.node().get_ints("axes") == axes ? x.node().input(0) : Value();
}

Value permute(Value x, const Ints& axes, const Grid& grid) {
  if (const Value source = before_permute(x, inverse_permutation(axes))) return source;
  return emit("Int8Transpose", {x}, onto(grid, {Attribute::of("axes", axes)}), permuted(x.shape(), axes));
}

// A constant as the operator that makes it. Caffe2's weights are unsigned.
Value fill(Value integers, Grid grid) {
  if (integers.constant() == nullptr) refuse_scheme("quantized inputs, or weights that are unknown at export");
  const Ints numbers = integers.constant()->ints();
  const Attribute shape = Attribute::of("shape", to_ints(integers.shape()));
  if (integers.dtype() == DType::kInt32) {
    return emit("Int8GivenIntTensorFill", {}, onto(grid, {shape, Attribute::of("values", numbers)}), integers.shape(),
                DType::kInt32);
  }
  const int64_t shift = integers.dtype() == DType::kInt8 ? kUnsignedShift : 0;
  grid.zero_point += shift;
  std::string bytes;
  for (const int64_t number : numbers) bytes.push_back(static_cast<char>(number + shift));
  return emit("Int8GivenTensorFill", {}, onto(grid, {shape, Attribute::of("values", bytes)}), integers.shape());
}

const Node* dequantizer(Value x) { return x ? producer(x, Op::kDequantizeLinear) : nullptr; }

// The Caffe2 tensor that a dequantized value comes from.
Value source(Value x) {
  const Value integers = x.node().input(0);
  return integers.node().domain == "caffe2" ? integers : fill(integers, Grid(x.node()));
}

// It works in NHWC if all its inputs were there, so that the permutes between layers cancel.
Value elementwise(std::string type, Values inputs, const Grid& grid) {
  const bool is_nhwc =
      std::all_of(inputs.begin(), inputs.end(), [](Value x) { return bool(before_permute(x, to_nchw())); });
  for (Value& x : inputs) x = is_nhwc ? before_permute(x, to_nchw()) : x;
  const Value y = emit(std::move(type), inputs, onto(grid), inputs[0].shape());
  return is_nhwc ? permute(y, to_nchw(), grid) : y;
}

// `node`'s first input and its result are images, which Caffe2 takes in NHWC.
Value spatial(std::string type, const Node& node, Values parameters, Attributes attributes, const Grid& grid) {
  parameters.insert(parameters.begin(), permute(source(node.input(0)), to_nhwc(), Grid(node.input(0).node())));
  attributes.push_back(Attribute::of("order", std::string_view("NHWC")));
  return permute(emit(std::move(type), parameters, onto(grid, attributes), permuted(node.output().shape(), to_nhwc())),
                 to_nchw(), grid);
}

Attributes window_of(const Node& node) {
  Attributes attributes = {Attribute::of("kernels", node.get_ints("kernel_shape"))};
  for (const AttributeName<> name : std::initializer_list<AttributeName<>>{"strides", "pads", "dilations"}) {
    if (node.find(name) != nullptr) attributes.push_back(*node.find(name));
  }
  return attributes;
}

// The weight and the bias, which Caffe2 requires, of a Conv or Gemm.
Values parameters_of(const Node& node, const Ints& weight_axes) {
  const Node& weight = node.input(1).node();
  Grid unit(weight);
  unit.scale = static_cast<float>(unit.scale * Grid(node.input(0).node()).scale);
  unit.zero_point = 0;
  const Value bias = node.input(2) ? source(node.input(2)) : fill(zeros({node.input(1).size(0)}, DType::kInt32), unit);
  return {fill(transpose(weight.input(0), weight_axes), Grid(weight)), bias};
}

bool dequantizes_all(const Node& node) {
  return std::all_of(node.inputs.begin(), node.inputs.end(), [](Value x) { return !x || dequantizer(x) != nullptr; });
}

Value convolution(std::string type, const Node& node, const Grid& grid) {
  if (!dequantizes_all(node) || node.output().rank() != 4) return {};
  Attributes attributes = window_of(node);
  attributes.push_back(*node.find("group"));
  return spatial(std::move(type), node, parameters_of(node, to_nhwc()), attributes, grid);
}

bool is_all(const Ints& numbers, int64_t wanted) { return numbers == Ints(numbers.size(), wanted); }

bool repeats_pixels(const Node& resize) {
  if (resize.get_string("mode") != "nearest" || resize.get_string("nearest_mode") != "floor") return false;
  if (!is_static(subshape(resize.output().shape(), 2))) return false;
  if (!resize.input(2)) return true;
  const std::vector<double> scales = resize.input(2).constant()->doubles();
  return std::all_of(scales.begin(), scales.end(), [](double scale) { return scale == std::floor(scale); });
}

Value resampled(const Node& node, const Grid& grid) {
  if (node.output().rank() != 4) return {};
  switch (node.op) {
    case Op::kMaxPool:
      return is_all(node.get_ints("dilations"), 1) ? spatial("Int8MaxPool", node, {}, window_of(node), grid) : Value();
    case Op::kAveragePool:
      if (node.get_int("count_include_pad") == 0 && !is_all(node.get_ints("pads"), 0)) return {};
      return spatial("Int8AveragePool", node, {}, window_of(node), grid);
    case Op::kGlobalAveragePool:  // Caffe2 demands a kernel, and then ignores it.
      return spatial("Int8AveragePool", node, {},
                     {Attribute::of("global_pooling", int64_t{1}), Attribute::of("kernels", Ints{1, 1})}, grid);
    case Op::kResize:
      if (!repeats_pixels(node)) return {};
      return spatial("Int8ResizeNearest", node, {},
                     {Attribute::of("output_size", to_ints(subshape(node.output().shape(), 2)))}, grid);
    default:
      return {};
  }
}

// Caffe2 counts a negative bound from one past the end, so that -1 is the end itself.
Value sliced(const Node& node, const Grid& grid) {
  const auto only = [&](size_t input, int64_t absent) -> std::optional<int64_t> {
    const std::optional<Ints> numbers = node.input(input) ? known_ints(node.input(input)) : Ints{absent};
    return numbers && numbers->size() == 1 ? std::optional(numbers->front()) : std::nullopt;
  };
  if (!only(1, 0) || !only(2, 0) || !only(3, 0) || only(4, 1) != 1) return {};
  const auto bound = [](int64_t place) { return place >= INT32_MAX ? -1 : place < 0 ? place - 1 : place; };
  const Attributes bounds = {Attribute::of("dim", wrap_axis(*only(3, 0), node.output().rank())),
                             Attribute::of("start_idx", bound(*only(1, 0))),
                             Attribute::of("end_idx", bound(*only(2, 0)))};
  return emit("Int8Slice", {source(node.input(0))}, onto(grid, bounds), node.output().shape());
}

// A lone dynamic size is left for Caffe2 to infer, which spares the operators that would compute it.
Value target_shape(Shape shape) {
  const auto is_dynamic = [](Dim size) { return !size.is_static(); };
  if (std::count_if(shape.begin(), shape.end(), is_dynamic) == 1)
    std::replace_if(shape.begin(), shape.end(), is_dynamic, -1);
  return sizes(shape);
}

// Operators whose result is on the grid of their input.
Value moved(const Node& node, const Grid& grid) {
  const Shape& shape = node.output().shape();
  switch (node.op) {
    case Op::kRelu:
      return elementwise("Int8Relu", {source(node.input(0))}, grid);
    case Op::kTranspose:
      return permute(source(node.input(0)), node.get_ints("perm"), grid);
    case Op::kReshape:
    case Op::kFlatten:
    case Op::kSqueeze:
    case Op::kUnsqueeze:
      return emit("Int8Reshape", {source(node.input(0)), target_shape(shape)}, onto(grid), shape);
    case Op::kSlice:
      return sliced(node, grid);
    default:
      return resampled(node, grid);
  }
}

// Int8Concat only copies, so each part is first put on the result's grid.
Value concatenated(const Node& node, const Grid& grid) {
  Values parts;
  for (const Value part : node.inputs) {
    parts.push_back(Grid(part.node()) == grid ? source(part) : emit("Int8Quantize", {part}, onto(grid), part.shape()));
  }
  return emit("Int8Concat", parts, onto(grid, {*node.find("axis")}), node.output().shape());
}

// The Caffe2 operators that compute `node` and quantize its result, if there are any.
Value fused(const Node& node, const Grid& grid) {
  if (node.op == Op::kRelu && dequantizer(node.input(0)) == nullptr) {
    const Node& inner = node.input(0).node();
    if (inner.op == Op::kConv) return convolution("Int8ConvRelu", inner, grid);
    const Value y = fused(inner, grid);
    return y ? elementwise("Int8Relu", {y}, grid) : y;
  }
  if (dequantizer(node.input(0)) == nullptr) return {};
  if (node.op == Op::kConv) return convolution("Int8Conv", node, grid);
  if (node.op == Op::kGemm && dequantizes_all(node) && node.get_int("transB") == 1) {
    const Values parameters = parameters_of(node, {0, 1});
    return emit("Int8FC", {source(node.input(0)), parameters[0], parameters[1]}, onto(grid), node.output().shape());
  }
  if (node.op == Op::kAdd && dequantizes_all(node) && node.input(0).shape() == node.input(1).shape()) {
    return elementwise("Int8Add", {source(node.input(0)), source(node.input(1))}, grid);
  }
  if (node.op == Op::kSigmoid && grid.scale * 256 == 1 && grid.zero_point == 0) {
    return elementwise("Int8Sigmoid", {source(node.input(0))}, grid);
  }
  if (node.op == Op::kConcat && dequantizes_all(node)) return concatenated(node, grid);
  return Grid(node.input(0).node()) == grid ? moved(node, grid) : Value();
}

Replacement replace_quantize(Node& node) {
  if (node.op != Op::kQuantizeLinear) return {};
  if (node.output().dtype() != DType::kUInt8) refuse_scheme("signed activations");
  const Grid grid(node);
  const Value y = fused(node.input(0).node(), grid);
  return {y ? y : emit("Int8Quantize", {node.input(0)}, onto(grid), node.output().shape())};
}

// Caffe2 cannot dequantize a bias, which is left over where a layer stays in floats.
Replacement replace_dequantize(Node& node) {
  if (node.op != Op::kDequantizeLinear) return {};
  if (node.input(0).dtype() == DType::kInt32) return {cast(node.input(0), DType::kFloat32) * Grid(node).scale};
  return {emit("Int8Dequantize", {source(node.output())}, {}, node.output().shape(), DType::kFloat32)};
}

}  // namespace

void use_caffe2_int8() {
  rewrite(&replace_quantize);
  rewrite(&replace_dequantize);
}

}  // namespace pt2onnx::legalize
