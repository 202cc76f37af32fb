#include "summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/printable.h"

namespace pt2onnx::cli {
namespace {

constexpr size_t kMostPortsAfterConversion = 6;
constexpr size_t kMostChecksAfterConversion = 4;
constexpr size_t kMostWeightsListed = 10;

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

int64_t node_count(const Report& report) {
  int64_t total = 0;
  for (const auto& [name, count] : report.nodes) total += count;
  return total;
}

std::string describe(const Report::Tensor& tensor) {
  return fmt::format("{}: {}{}[{}]", tensor.name, tensor.is_sequence ? "sequence of " : "", tensor.dtype,
                     fmt::join(tensor.shape, ", "));
}

std::string describe(const Report::Check& check) {
  if (check.file.empty()) return check.condition;
  return fmt::format("{}  ({}{})", check.condition, check.file, check.line > 0 ? fmt::format(":{}", check.line) : "");
}

std::string describe(const Report::Target& target) {
  return fmt::format("{:<12} {}", target.name, target.converts ? "yes" : "no: " + target.reason);
}

template <typename Item>
std::string lines(std::string_view label, const std::vector<Item>& items, size_t most = SIZE_MAX) {
  std::string text;
  const size_t shown = items.size() - 1 <= most ? items.size() : std::min(most, items.size());
  for (size_t i = 0; i < shown; ++i) text += fmt::format("  {}{}\n", label, printable(describe(items[i])));
  if (shown < items.size()) text += fmt::format("  {}... and {} more\n", label, items.size() - shown);
  return text;
}

std::string operator_lines(std::vector<Report::Operator> operators) {
  std::stable_sort(operators.begin(), operators.end(), [](const auto& a, const auto& b) {
    return a.is_supported != b.is_supported ? b.is_supported : a.count > b.count;
  });
  std::string text;
  for (const Report::Operator& use : operators) {
    text += fmt::format("  {:>6}  {}{}\n", use.count, printable(use.name), use.is_supported ? "" : "  (unsupported)");
  }
  return text;
}

std::string verdict(const Report& report) {
  if (report.status == Report::Status::kBadInput) return "";
  std::string text =
      report.ok() ? fmt::format("Converts at opset {}, to {}.", report.opset, counted(node_count(report), "node"))
                  : fmt::format("Does not convert at opset {}.", report.opset);
  if (report.oldest_opset) text += fmt::format(" The oldest opset that works is {}.", *report.oldest_opset);
  return text + '\n';
}

std::string section(const std::string& title, const std::string& body) {
  return body.empty() ? "" : fmt::format("\n{}\n{}", title, body);
}

}  // namespace

std::string readable_bytes(int64_t bytes) {
  if (bytes < 1000) return counted(bytes, "byte");
  constexpr const char* kUnits[] = {"kB", "MB", "GB", "TB"};
  double amount = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; amount >= 999.95 && unit + 1 < std::size(kUnits); ++unit) amount /= 1000;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

std::string conversion_summary(const Report& report) {
  std::vector<std::string> files;
  for (const Report::File& file : report.files) {
    files.push_back(fmt::format("{} ({})", printable(file.path), readable_bytes(file.bytes)));
  }
  return fmt::format("Wrote {}: opset {}, {}, {}\n", fmt::join(files, " and "), report.opset,
                     counted(node_count(report), "node"), counted(report.weight_count, "initializer")) +
         lines("input   ", report.inputs, kMostPortsAfterConversion) +
         lines("output  ", report.outputs, kMostPortsAfterConversion) +
         lines("check   ", report.checks, kMostChecksAfterConversion);
}

std::string inspection_summary(const std::string& model_path, const Report& report) {
  std::string heading = model_path + (report.format == "pt2" ? ": a torch.export program" : ": a TorchScript module");
  if (!report.torch_version.empty()) heading += " from PyTorch " + report.torch_version;
  const std::string weights =
      fmt::format("Weights: {}, {}", counted(report.weight_count, "tensor"), readable_bytes(report.weight_bytes));
  return printable(heading) + '\n' + section("Inputs", lines("", report.inputs)) +
         section("Outputs", lines("", report.outputs)) + section("Run-time checks", lines("", report.checks)) +
         section(weights, lines("", report.weights, kMostWeightsListed)) +
         section("Operators", operator_lines(report.operators)) +
         section("Targets that take it", lines("", report.targets)) + '\n' + verdict(report);
}

}  // namespace pt2onnx::cli
