#include "lower/registry.h"

#include <algorithm>

#include "lower/catalog.h"

namespace pt2onnx::lower {
namespace {

bool accepts(ParameterType::Base parameter, SchemaType::Base argument) {
  using Given = SchemaType::Base;
  const bool is_whole = argument == Given::kInt || argument == Given::kBool;
  const bool is_number = is_whole || argument == Given::kFloat || argument == Given::kScalar;
  switch (parameter) {
    case ParameterType::Base::kTensor:
    case ParameterType::Base::kScalar:
      return is_number || argument == Given::kTensor || argument == Given::kComplex;
    case ParameterType::Base::kQuantized:
      return argument == Given::kTensor;
    case ParameterType::Base::kInt:
      return is_whole || argument == Given::kTensor;
    case ParameterType::Base::kFloat:
      return is_number || argument == Given::kTensor;
    case ParameterType::Base::kBool:
      return is_whole;
    case ParameterType::Base::kDType:
      return argument == Given::kDType || argument == Given::kInt;
    case ParameterType::Base::kString:
      return argument == Given::kString;
    case ParameterType::Base::kAny:
      break;
  }
  return true;
}

std::optional<std::string_view> parameter_mismatch(ParameterType parameter, const SchemaType& argument) {
  if (parameter.base == ParameterType::Base::kAny) return std::nullopt;
  const bool may_be_absent = parameter.base == ParameterType::Base::kTensor && !parameter.is_list;
  if (argument.is_optional && !parameter.is_optional && !may_be_absent) return "must be optional";
  if (argument.is_list && !parameter.is_list) return "must be a list";
  if (parameter.is_list && !argument.is_list && argument.base == SchemaType::Base::kTensor) return "must not be a list";
  if (!accepts(parameter.base, argument.base)) return "has the wrong type";
  return std::nullopt;
}

}  // namespace

Registration Registration::view(Viewing viewing) const {
  for (OperatorFacts* facts : lowering_->facts) facts->viewing = viewing;
  return *this;
}

Registration Registration::layout(ResultLayout layout) const {
  for (OperatorFacts* facts : lowering_->facts) facts->layout = layout;
  return *this;
}

Registration Registration::autocast() const {
  for (OperatorFacts* facts : lowering_->facts) facts->follows_autocast = true;
  return *this;
}

Registration Registration::traced_numbers() const {
  for (OperatorFacts* facts : lowering_->facts) facts->takes_traced_numbers = true;
  return *this;
}

Registration Registration::promote(Promote rule, std::initializer_list<std::string_view> except) const {
  lowering_->promotion = rule;
  lowering_->unpromoted.assign(except.begin(), except.end());
  return *this;
}

Registration Registration::complex() const {
  lowering_->takes_complex = true;
  return *this;
}

Registration Registration::limit(std::string_view text) const {
  lowering_->limit = text;
  return *this;
}

Registration Registry::add(std::string_view names, AdaptedFunction function) {
  return Registration(table_->add(names, function));
}

const LoweringTable& LoweringTable::builtin() {
  static const LoweringTable kTable = [] {
    LoweringTable table;
    Registry registry(table);
    register_families(registry);
    return table;
  }();
  return kTable;
}

Lowering& LoweringTable::add(std::string_view names, AdaptedFunction function) {
  Lowering& lowering = lowerings_.emplace_back(Lowering{.function = function});
  for (size_t begin = 0; begin < names.size();) {
    const size_t end = std::min(names.find(' ', begin), names.size());
    if (end > begin) {
      const auto [entry, is_new] = by_name_.emplace(qualified_name(names.substr(begin, end - begin)), &lowering);
      if (!is_new) repeated_.push_back(entry->first);
      hashed_.insert(*entry);
      lowering.facts.push_back(&facts_[std::string_view(entry->first).substr(0, entry->first.find('.'))]);
    }
    begin = end + 1;
  }
  return lowering;
}

const Lowering* LoweringTable::find(std::string_view full_name) const {
  const auto found = hashed_.find(full_name);
  return found == hashed_.end() ? nullptr : found->second;
}

const OperatorFacts& LoweringTable::facts_of(std::string_view name) const {
  static const OperatorFacts kNone;
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  const auto found = facts_.find(name);
  return found == facts_.end() ? kNone : found->second;
}

const OperatorFacts& facts_of(std::string_view name) { return LoweringTable::builtin().facts_of(name); }

std::vector<std::string> LoweringTable::mistakes() const {
  std::vector<std::string> result;
  for (const std::string& name : repeated_) result.push_back(name + " is registered twice");
  for (const auto& [name, lowering] : by_name_) {
    const Schema* schema = find_schema(name);
    if (schema == nullptr) {
      result.push_back(name + " is not an overload in aten_schemas.txt");
    } else if (const auto mismatch = signature_mismatch(*lowering, *schema)) {
      result.push_back(*mismatch);
    }
  }
  return result;
}

std::string qualified_name(std::string_view name) {
  return name.find("::") == std::string_view::npos ? "aten::" + std::string(name) : std::string(name);
}

std::optional<std::string> signature_mismatch(const Lowering& lowering, const Schema& schema) {
  size_t count = 0;
  for (const SchemaArgument& argument : schema.arguments) {
    if (argument.is_placement() || count++ >= lowering.function.parameter_count) continue;
    if (const auto problem = parameter_mismatch(lowering.function.parameters[count - 1], argument.type)) {
      return fmt::format("the lowering's parameter for `{}` {}: {}", argument.name, *problem, schema.text);
    }
  }
  if (count == lowering.function.parameter_count) return std::nullopt;
  return fmt::format("the lowering has {} parameters and needs {}: {}", lowering.function.parameter_count, count,
                     schema.text);
}

std::vector<CatalogEntry> supported_operators() {
  std::vector<CatalogEntry> entries;
  for (const auto& [name, lowering] : LoweringTable::builtin().by_name()) entries.push_back({name, lowering->limit});
  return entries;
}

}  // namespace pt2onnx::lower
