#include "legalize/respell.h"

#include <algorithm>
#include <array>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "legalize/legalize.h"
#include "target/capabilities.h"

namespace pt2onnx::legalize {
namespace {

/// Takes an input off the node. The legaliser has seen to it that the input is a constant, if present.
const Constant* take_input(Node& node, size_t index) {
  const Value input = node.input(index);
  if (!input) return nullptr;
  ensure(input.constant() != nullptr, "input {} of {} must be a constant in this opset", index, node.op_type());
  node.inputs[index] = {};
  return input.constant();
}

void move_ints(Node& node, size_t input, AttributeName<> attribute) {
  if (const Constant* values = take_input(node, input)) node.set(attribute, values->ints());
}

void move_float(Node& node, size_t input, AttributeName<> attribute) {
  if (const Constant* value = take_input(node, input)) node.set(attribute, value->doubles().front());
}

void move_axes(Node& node, size_t input, int64_t rank) {
  const Constant* axes = take_input(node, input);
  if (axes != nullptr && axes->numel() > 0) node.set("axes", wrap_axes(axes->ints(), rank));
}

void input_axes_as_attribute(Node& node) { move_axes(node, 1, node.input(0).rank()); }

void output_axes_as_attribute(Node& node) { move_axes(node, 1, node.output().rank()); }

void clip_before_11(Node& node) {
  move_float(node, 1, "min");
  move_float(node, 2, "max");
}

void dft_before_20(Node& node) { node.set("axis", take_input(node, 2)->ints().front()); }

void grid_sample_before_20(Node& node) {
  const std::string_view mode = node.get_string("mode");
  if (mode != "nearest") node.set("mode", std::string_view(mode == "linear" ? "bilinear" : "bicubic"));
}

void pad_before_11(Node& node) {
  move_ints(node, 1, "pads");
  move_float(node, 2, "value");
}

/// `roi` and `scales` were not optional, but could be empty.
void resize_before_13(Node& node) {
  for (const size_t index : {1, 2}) {
    if (!node.inputs[index]) node.inputs[index] = constant(DType::kFloat32, {0}, {});
  }
}

void resize_before_11(Node& node) { node.inputs = {node.input(0), node.input(2)}; }

void resize_before_9(Node& node) { node.set("scales", take_input(node, 1)->doubles()); }

void slice_before_10(Node& node) {
  move_ints(node, 1, "starts");
  move_ints(node, 2, "ends");
  move_axes(node, 3, node.input(0).rank());
  node.inputs.resize(1);
}

void split_before_13(Node& node) { move_ints(node, 1, "split"); }

void top_k_before_10(Node& node) { node.set("k", take_input(node, 1)->ints().front()); }

struct Respelling {
  Op op;
  int below_opset;
  void (*apply)(Node&);
};

/// For one operator, the newest step comes first.
constexpr std::array kRespellings{
    Respelling{Op::kClip, 11, clip_before_11},
    Respelling{Op::kDFT, 20, dft_before_20},
    Respelling{Op::kGridSample, 20, grid_sample_before_20},
    Respelling{Op::kPad, 11, pad_before_11},
    Respelling{Op::kReduceL1, 18, input_axes_as_attribute},
    Respelling{Op::kReduceL2, 18, input_axes_as_attribute},
    Respelling{Op::kReduceMax, 18, input_axes_as_attribute},
    Respelling{Op::kReduceMean, 18, input_axes_as_attribute},
    Respelling{Op::kReduceMin, 18, input_axes_as_attribute},
    Respelling{Op::kReduceProd, 18, input_axes_as_attribute},
    Respelling{Op::kReduceSum, 13, input_axes_as_attribute},
    Respelling{Op::kResize, 13, resize_before_13},
    Respelling{Op::kResize, 11, resize_before_11},
    Respelling{Op::kResize, 9, resize_before_9},
    Respelling{Op::kSlice, 10, slice_before_10},
    Respelling{Op::kSplit, 13, split_before_13},
    Respelling{Op::kSqueeze, 13, input_axes_as_attribute},
    Respelling{Op::kTopK, 10, top_k_before_10},
    Respelling{Op::kUnsqueeze, 13, output_axes_as_attribute},
};

bool same_value(const Attribute& a, const Attribute& b) {
  const auto same_float = [](double x, double y) { return static_cast<float>(x) == static_cast<float>(y); };
  return a.ints == b.ints && a.strings == b.strings && !a.tensor &&
         std::equal(a.floats.begin(), a.floats.end(), b.floats.begin(), b.floats.end(), same_float);
}

/// Importers fail without these, or assume other defaults. Newer attributes are left out, since some reject those.
bool is_always_written(const Node& node, std::string_view name) {
  constexpr std::string_view kNames =
      " align_corners alpha axis beta coordinate_transformation_mode epsilon group keepdims mode nearest_mode "
      "padding_mode transB ";
  const bool is_per_tensor =
      (node.op == Op::kQuantizeLinear || node.op == Op::kDequantizeLinear) && node.input(1).rank() == 0;
  return is_attribute_name(name, kNames) && !is_per_tensor;
}

/// An attribute that the schema lacks is at the value that it stands for there: the restrictions have seen to that.
bool goes_without_saying(const Node& node, const Attribute& attribute, const onnx_format::OnnxSchema& schema) {
  for (const onnx_format::OnnxSchema::AttributeInfo& known : schema.attributes) {
    if (known.name != attribute.name) continue;
    return !is_always_written(node, known.name) && known.default_value && same_value(attribute, *known.default_value);
  }
  return true;
}

void respell_node(Node& node, int opset) {
  for (const Respelling& step : kRespellings) {
    if (step.op == node.op && opset < step.below_opset) step.apply(node);
  }
  node.op = spelling(node.op, opset);
  const onnx_format::OnnxSchema* schema = onnx_format::find_onnx_schema(node.op_type(), opset);
  ensure(schema != nullptr, "{} is left in a graph for opset {}", node.op_type(), opset);
  // libonnx infers STFT's shape as if `onesided` defaulted to 0, so that one is always written.
  if (node.op == Op::kSTFT) return;
  std::erase_if(node.attributes,
                [&](const Attribute& attribute) { return goes_without_saying(node, attribute, *schema); });
  while (node.blocks.empty() && !node.inputs.empty() && !node.inputs.back()) node.inputs.pop_back();
}

}  // namespace

bool changes_spelling(Op op, int opset) {
  const auto is_this_step = [&](const Respelling& step) { return step.op == op && step.below_opset == opset; };
  return spelling(op, opset) != spelling(op, opset - 1) ||
         std::any_of(kRespellings.begin(), kRespellings.end(), is_this_step);
}

void respell(const Profile& target) {
  Builder& builder = Builder::current();
  builder.set_block(&builder.graph().main());
  for (Node* node : schedule(builder.graph())) {
    if (node->op < Op::kInput) respell_node(*node, target.opset);
  }
}

}  // namespace pt2onnx::legalize
