#include "read/pt2/pytree.h"

#include <algorithm>

#include "read/limits.h"
#include "read/pt2/json.h"
#include "read/whole_number.h"

namespace pt2onnx::read {
namespace {

constexpr size_t kLongestName = 256;

Json tree_of(const JsonDocument& spec) {
  const std::vector<Json> parts = spec.root().items();
  if (parts.size() != 2) damaged("the structure of its inputs or outputs cannot be read");
  return parts[1];
}

bool is_leaf(Json tree) { return !tree.find("type"); }

std::vector<std::string> keys_in(Json list) {
  std::vector<std::string> keys;
  for (const Json key : list) {
    // A dataclass lists its fields, and then those that are None.
    if (key.kind() == Json::Kind::kArray && keys.empty()) return keys_in(key);
    if (key.kind() == Json::Kind::kString) keys.emplace_back(key.string());
    if (key.kind() == Json::Kind::kInt) keys.push_back(std::to_string(key.integer()));
  }
  return keys;
}

/// Dicts and their like keep their keys in the context; other types keep anything there.
std::vector<std::string> keys_of(Json tree) {
  const std::optional<Json> context = tree.find("context");
  if (!context) return {};
  if (context->kind() == Json::Kind::kArray) return keys_in(*context);
  if (context->kind() != Json::Kind::kString || !context->string().starts_with('[')) return {};
  try {
    return keys_in(JsonDocument(context->string()).root());
  } catch (const Error&) {
    return {};
  }
}

void name_leaves(Json tree, const std::string& prefix, std::vector<std::string>& names) {
  if (is_leaf(tree)) return names.push_back(prefix);
  const std::vector<Json> children = tree["children_spec"].items();
  const std::vector<std::string> keys = keys_of(tree);
  const bool is_keyed = keys.size() == children.size();
  for (size_t i = 0; i < children.size(); ++i) {
    const std::string step = is_keyed ? keys[i] : std::to_string(i);
    const std::string path = !prefix.empty() ? prefix + "_" + step : is_keyed ? step : "";
    name_leaves(children[i], path.substr(0, kLongestName), names);
  }
}

void add_leaves(Json tree, std::vector<std::string>& path, std::vector<InputLeaf>& leaves) {
  if (is_leaf(tree)) return leaves.push_back({.path = path});
  const std::vector<Json> children = tree["children_spec"].items();
  const std::vector<std::string> keys = keys_of(tree);
  for (size_t i = 0; i < children.size(); ++i) {
    path.push_back(keys.size() == children.size() ? keys[i].substr(0, kLongestName) : std::to_string(i));
    add_leaves(children[i], path, leaves);
    path.pop_back();
  }
}

}  // namespace

std::vector<std::string> name_output_leaves(std::string_view out_spec) {
  std::vector<std::string> names;
  name_leaves(tree_of(JsonDocument(out_spec)), "", names);
  return names;
}

std::vector<InputLeaf> input_leaves(std::string_view in_spec, const std::vector<std::string>& parameters) {
  const JsonDocument spec(in_spec);
  std::vector<Json> arguments;
  for (const Json group : tree_of(spec)["children_spec"]) {
    for (const Json argument : group["children_spec"]) arguments.push_back(argument);
  }
  std::vector<InputLeaf> leaves;
  const bool has_names = arguments.size() == parameters.size();
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::vector<std::string> path{has_names ? parameters[i] : ""};
    add_leaves(arguments[i], path, leaves);
    if (is_leaf(arguments[i])) leaves.back().name = path.front();
  }
  return leaves;
}

size_t find_leaf(const std::vector<InputLeaf>& leaves, std::vector<std::string> path) {
  const auto position = [&] {
    const auto found = std::find_if(leaves.begin(), leaves.end(), [&](const auto& leaf) { return leaf.path == path; });
    return found == leaves.end() ? SIZE_MAX : static_cast<size_t>(found - leaves.begin());
  };
  if (position() != SIZE_MAX || path.size() < 2) return position();
  if (path[0] == "flat_args") return parse_whole<size_t>(path[1]).value_or(SIZE_MAX);
  // What a `*` parameter took has a name of its own, and so has what a `**` parameter took.
  const std::string outer = path.front();
  path.erase(path.begin());
  if (parse_whole<size_t>(path[0])) path[0] = outer + "_" + path[0];
  return position();
}

}  // namespace pt2onnx::read
