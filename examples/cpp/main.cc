// Converts a model with the installed library: convert_example MODEL OUT.onnx

#include <pt2onnx/pt2onnx.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: convert_example MODEL OUT.onnx\n";
    return 2;
  }
  pt2onnx::ConvertOptions options;
  options.opset = 17;

  const pt2onnx::Report report = pt2onnx::convert(argv[1], argv[2], options);
  for (const auto& diagnostic : report.diagnostics) std::cerr << pt2onnx::to_text(diagnostic);
  for (const auto& [op_type, count] : report.nodes) std::cout << count << " x " << op_type << '\n';
  return static_cast<int>(report.status);
}
