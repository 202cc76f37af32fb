// A report as text and as JSON.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "pt2onnx/pt2onnx.h"
#include "support/json_writer.h"
#include "support/printable.h"

namespace pt2onnx {
namespace {

// Further lines are indented, so that no text from a model can pass for a diagnostic of its own.
std::string hanging(std::string_view text, size_t indent) {
  std::string result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result += printable(text.substr(0, end)) + '\n' + std::string(indent, ' ');
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

std::string place(const Report::Diagnostic& diagnostic) {
  std::string text = diagnostic.file;
  if (!text.empty() && diagnostic.line > 0) text += fmt::format(":{}", diagnostic.line);
  const auto add = [&](std::string_view label, const std::string& part) {
    if (!part.empty()) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", label, part);
  };
  add("module", diagnostic.module_path);
  add("operator", diagnostic.operator_name);
  return printable(text);
}

void write(JsonWriter& json, const Report::Diagnostic& diagnostic) {
  json.begin_object();
  json.key("severity").string(diagnostic.is_warning ? "warning" : "error");
  json.key("code").string(diagnostic.code);
  json.key("message").string(diagnostic.message);
  json.key("help").string(diagnostic.help);
  json.key("count").integer(diagnostic.count);
  json.key("file").string(diagnostic.file);
  json.key("line").integer(diagnostic.line);
  json.key("module").string(diagnostic.module_path);
  json.key("operator").string(diagnostic.operator_name);
  json.end_object();
}

void write(JsonWriter& json, const std::string& size) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), number);
  if (error == std::errc() && end == size.data() + size.size()) return json.integer(number);
  json.string(size);
}

void write(JsonWriter& json, const Report::Tensor& tensor) {
  json.begin_object();
  json.key("name").string(tensor.name);
  json.key("dtype").string(tensor.dtype);
  json.key("shape").begin_array();
  for (const std::string& size : tensor.shape) write(json, size);
  json.end_array();
  json.key("sequence").boolean(tensor.is_sequence);
  json.end_object();
}

void write(JsonWriter& json, const Report::Operator& use) {
  json.begin_object();
  json.key("name").string(use.name);
  json.key("count").integer(use.count);
  json.key("supported").boolean(use.is_supported);
  json.end_object();
}

void write(JsonWriter& json, const Report::File& file) {
  json.begin_object();
  json.key("path").string(file.path);
  json.key("bytes").integer(file.bytes);
  json.end_object();
}

void write(JsonWriter& json, const Report::Check& check) {
  json.begin_object();
  json.key("condition").string(check.condition);
  json.key("file").string(check.file);
  json.key("line").integer(check.line);
  json.end_object();
}

void write(JsonWriter& json, const Report::Target& target) {
  json.begin_object();
  json.key("name").string(target.name);
  json.key("converts").boolean(target.converts);
  json.key("reason").string(target.reason);
  json.end_object();
}

template <typename Item>
void write_list(JsonWriter& json, std::string_view key, const std::vector<Item>& items) {
  json.key(key).begin_array();
  for (const Item& item : items) write(json, item);
  json.end_array();
}

}  // namespace

std::string to_text(const Report::Diagnostic& diagnostic) {
  std::string text = fmt::format("{}[{}]: {}", diagnostic.is_warning ? "warning" : "error", diagnostic.code,
                                 hanging(diagnostic.message, 2));
  if (diagnostic.count > 1) text += fmt::format(" ({} times)", diagnostic.count);
  if (const std::string where = place(diagnostic); !where.empty()) text += "\n  at " + where;
  if (!diagnostic.help.empty()) text += "\n  help: " + hanging(diagnostic.help, 8);
  return text + '\n';
}

std::string to_json(const Report& report) {
  JsonWriter json;
  json.begin_object();
  json.key("ok").boolean(report.ok());
  json.key("status").integer(static_cast<int>(report.status));
  write_list(json, "diagnostics", report.diagnostics);
  json.key("format").string(report.format);
  json.key("torch_version").string(report.torch_version);
  write_list(json, "operators", report.operators);
  write_list(json, "inputs", report.inputs);
  write_list(json, "outputs", report.outputs);
  json.key("weight_count").integer(report.weight_count);
  json.key("weight_bytes").integer(report.weight_bytes);
  write_list(json, "weights", report.weights);
  json.key("opset").integer(report.opset);
  json.key("ir_version").integer(report.ir_version);
  json.key("oldest_opset");
  report.oldest_opset ? json.integer(*report.oldest_opset) : json.null();
  json.key("nodes").begin_object();
  for (const auto& [name, count] : report.nodes) json.key(name).integer(count);
  json.end_object();
  write_list(json, "files", report.files);
  write_list(json, "checks", report.checks);
  write_list(json, "targets", report.targets);
  json.end_object();
  return json.text();
}

}  // namespace pt2onnx
