#include "operator_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "support/json_writer.h"
#include "support/wildcards.h"

namespace pt2onnx::cli {
namespace {

std::string in_lower_case(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

}  // namespace

std::vector<lower::CatalogEntry> matching_operators(const std::string& pattern) {
  const std::string anywhere = '*' + in_lower_case(pattern) + '*';
  std::vector<lower::CatalogEntry> operators = lower::supported_operators();
  std::erase_if(operators, [&](const lower::CatalogEntry& entry) {
    return !matches_wildcards(anywhere, in_lower_case(entry.name));
  });
  return operators;
}

std::string operators_as_text(const std::vector<lower::CatalogEntry>& operators) {
  std::string text;
  for (const lower::CatalogEntry& entry : operators) {
    text += entry.limit.empty() ? entry.name + '\n' : fmt::format("{:<44} {}\n", entry.name, entry.limit);
  }
  return text;
}

std::string operators_as_json(const std::vector<lower::CatalogEntry>& operators) {
  JsonWriter json;
  json.begin_object();
  json.key("operators").begin_array();
  for (const lower::CatalogEntry& entry : operators) {
    json.begin_object();
    json.key("name").string(entry.name);
    json.key("limit").string(entry.limit);
    json.end_object();
  }
  json.end_array();
  json.end_object();
  return json.text();
}

}  // namespace pt2onnx::cli
