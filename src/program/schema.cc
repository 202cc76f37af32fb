#include "program/schema.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "program/aten_schemas.txt.h"

namespace pt2onnx::inline program {
namespace {

std::string_view line_at(size_t begin) {
  const std::string_view rest = schema_table().substr(begin);
  return rest.substr(0, rest.find('\n'));
}

std::string_view operator_of(std::string_view line) { return line.substr(0, line.find_first_of(".(")); }

/// Bisects the text itself, so that only the schemas that a model uses are ever parsed.
size_t first_line_not_before(std::string_view name) {
  size_t low = 0;
  size_t high = schema_table().size();
  while (low < high) {
    const size_t middle = (low + high) / 2;
    const size_t begin = middle == 0 ? 0 : schema_table().rfind('\n', middle - 1) + 1;
    const std::string_view line = line_at(begin);
    if (operator_of(line) < name) {
      low = begin + line.size() + 1;
    } else {
      high = begin;
    }
  }
  return low;
}

std::vector<Schema> parse_overloads(std::string_view name) {
  std::vector<Schema> overloads;
  for (size_t begin = first_line_not_before(name); begin < schema_table().size();) {
    const std::string_view line = line_at(begin);
    if (operator_of(line) != name) break;
    overloads.push_back(parse_schema(line));
    begin += line.size() + 1;
  }
  return overloads;
}

}  // namespace

bool SchemaArgument::is_placement() const {
  static constexpr std::array<std::string_view, 7> kNames = {
      "layout", "device", "pin_memory", "memory_format", "non_blocking", "generator", "requires_grad"};
  return std::find(kNames.begin(), kNames.end(), name) != kNames.end();
}

std::string Schema::full_name() const { return overload_name(name, overload); }

std::optional<size_t> Schema::index_of(std::string_view argument) const {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].name == argument) return i;
  }
  return std::nullopt;
}

std::string overload_name(std::string_view name, std::string_view overload) {
  std::string result(name);
  if (!overload.empty()) result.append(".").append(overload);
  return result;
}

std::string_view schema_table() { return embedded::kAtenSchemas; }

const std::vector<Schema>& schemas_named(std::string_view name) {
  static const std::vector<Schema> kNone;
  static std::mutex mutex;
  static std::map<std::string, std::vector<Schema>, std::less<>> parsed;
  const std::lock_guard lock(mutex);
  if (const auto found = parsed.find(name); found != parsed.end()) return found->second;
  std::vector<Schema> overloads = parse_overloads(name);
  return overloads.empty() ? kNone : parsed.emplace(name, std::move(overloads)).first->second;
}

const Schema* find_schema(std::string_view name, std::string_view overload) {
  for (const Schema& schema : schemas_named(name)) {
    if (schema.overload == overload) return &schema;
  }
  return nullptr;
}

const Schema* find_schema(std::string_view full_name) {
  const size_t dot = full_name.find('.');
  return find_schema(full_name.substr(0, dot), dot == std::string_view::npos ? "" : full_name.substr(dot + 1));
}

}  // namespace pt2onnx::inline program
