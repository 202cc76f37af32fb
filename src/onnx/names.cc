#include "onnx/names.h"

#include <algorithm>

#include "support/printable.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::onnx_format {
namespace {

constexpr int kDeepestSpeltExpression = 6;
constexpr size_t kLongestSpeltExpression = 80;

std::optional<std::string> spelt_out(Dim size) {
  if (size.is_unknown() || size.expr()->depth > kDeepestSpeltExpression) return std::nullopt;
  const std::vector<const DimAtom*> symbols = symbols_in({size});
  if (std::any_of(symbols.begin(), symbols.end(), [](const DimAtom* symbol) { return symbol->name.empty(); })) {
    return std::nullopt;
  }
  std::string text = valid_utf8(to_string(size));
  const bool is_symbol = symbols.size() == 1 && as_atom(size) == symbols.front();
  return is_symbol || text.size() <= kLongestSpeltExpression ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace

ValueNames::ValueNames(const Graph& graph, const std::vector<Node*>& nodes) {
  names_.reserve(nodes.size());
  const Block& main = graph.main();
  for (const Value input : main.inputs) assign(input, valid_utf8(input.data().name));
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    outputs_.push_back(fresh(valid_utf8(graph.output_names.at(i))));
    if (main.outputs[i].node().op != Op::kWeight) names_.try_emplace(&main.outputs[i].data(), outputs_.back());
  }
  for (const Node* node : nodes) {
    for (const Value value : node->outputs) {
      if (value && !value.data().name.empty()) assign(value, valid_utf8(value.data().name));
    }
  }
}

const std::string& ValueNames::assign(Value value, const std::string& proposal) {
  const auto [entry, is_new] = names_.try_emplace(&value.data());
  if (is_new) entry->second = fresh(proposal);
  return entry->second;
}

std::string ValueNames::fresh(const std::string& proposal) {
  std::string name = proposal;
  const std::hash<std::string> hash;
  for (int64_t repeat = 1; name.empty() || taken_.find(hash(name), std::identity()); ++repeat) {
    name = fmt::format("{}_{}", proposal, repeat);
  }
  taken_.add(hash(name), true);
  return name;
}

std::string AxisNames::of(Dim size, const std::string& value_name, size_t axis) {
  const auto after_value = [&] { return fmt::format("{}_dim{}", value_name, axis); };
  if (size.is_unknown()) return after_value();
  const auto [entry, is_new] = names_.try_emplace(size.expr());
  if (is_new) entry->second = spelt_out(size).value_or(after_value());
  return entry->second;
}

std::optional<std::string> AxisNames::find(Dim size) {
  if (size.is_unknown()) return std::nullopt;
  if (const auto given = names_.find(size.expr()); given != names_.end()) return given->second;
  const auto [entry, is_new] = spellings_.try_emplace(size.expr());
  if (is_new) entry->second = spelt_out(size);
  return entry->second;
}

std::string NodeNames::next(std::string_view op_type, const std::string& module_path) {
  if (!by_modules_) return fmt::format("{}_{}", op_type, count_++);
  std::string path = valid_utf8(module_path);
  std::replace(path.begin(), path.end(), '.', '/');
  const std::string stem = fmt::format("/{}{}{}", path, path.empty() ? "" : "/", op_type);
  std::string name = stem;
  while (!repeats_.try_emplace(name, 0).second) name = fmt::format("{}_{}", stem, ++repeats_[stem]);
  return name;
}

std::string module_namespace(const std::string& module_path) {
  constexpr int kDeepest = 32;
  std::string text;
  size_t dot = module_path.find('.');
  for (int depth = 1; dot != std::string::npos && depth < kDeepest; ++depth, dot = module_path.find('.', dot + 1)) {
    text.append(module_path, 0, dot) += '/';
  }
  return valid_utf8(text + module_path);
}

}  // namespace pt2onnx::onnx_format
