// Converts a model with the installed library, and with a lowering of its own: convert_example MODEL OUT.onnx

#include <pt2onnx/pt2onnx.h>

#include <iostream>

namespace {

// Writes relu(x) as LeakyRelu with no slope, as for a device that has only that.
pt2onnx::custom::Fragment relu_as_leaky_relu(const pt2onnx::custom::Call& call) {
  pt2onnx::custom::Fragment fragment;
  fragment.results = {fragment.add("LeakyRelu", {call.arguments[0].value}, {{"alpha", 0.0}})};
  return fragment;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: convert_example MODEL OUT.onnx\n";
    return 2;
  }
  pt2onnx::ConvertOptions options;
  options.opset = 17;
  options.lowerings.push_back({"aten::relu", 7, relu_as_leaky_relu});

  const pt2onnx::Report report = pt2onnx::convert(argv[1], argv[2], options);
  for (const auto& diagnostic : report.diagnostics) std::cerr << pt2onnx::to_text(diagnostic);
  for (const auto& [op_type, count] : report.nodes) std::cout << count << " x " << op_type << '\n';
  return static_cast<int>(report.status);
}
