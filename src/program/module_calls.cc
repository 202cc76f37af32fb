#include "program/module_calls.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <unordered_set>

namespace pt2onnx::inline program {
namespace {

bool is_within_module(std::string_view path, std::string_view outer) {
  return outer.empty() || (path.starts_with(outer) && (path.size() == outer.size() || path[outer.size()] == '.'));
}

void list_variables(const Expr& expr, std::vector<int32_t>& variables) {
  if (expr.kind == Expr::Kind::kVariable) variables.push_back(expr.variable);
  for (const Expr& operand : expr.operands) list_variables(operand, variables);
}

/// Both in the order of the statements.
struct VariableUse {
  std::vector<int32_t> read = {};
  std::vector<int32_t> assigned = {};

  void add(std::span<const Statement> block) {
    for (const Statement& statement : block) {
      list_variables(statement.value, read);
      for (const Expr& target : statement.targets) list_variables(target, assigned);
      add(statement.body);
      add(statement.otherwise);
    }
  }
};

Statement mark_of(std::string_view name, const Function& function, const ModuleCall& call) {
  const std::span body(function.body);
  VariableUse inside, after;
  inside.add(body.subspan(call.begin, call.end - call.begin));
  after.add(body.subspan(call.end));
  list_variables(function.result, after.read);
  const bool is_entry = name == kEnterModule;
  const std::vector<int32_t>& others = is_entry ? inside.assigned : after.read;
  const std::unordered_set<int32_t> is_other(others.begin(), others.end());
  Statement mark{.value = {.kind = Expr::Kind::kOperator,
                           .name = std::string(name),
                           .operands = {{.literal = std::make_shared<const Data>(
                                             Data{.kind = Data::Kind::kString, .text = call.path})}}},
                 .position = body[is_entry ? call.begin : call.end - 1].position};
  std::unordered_set<int32_t> seen;
  for (const int32_t index : is_entry ? inside.read : inside.assigned) {
    const bool crosses = is_other.contains(index) != is_entry && function.variables.at(index).attribute.empty();
    if (crosses && seen.insert(index).second)
      mark.value.operands.push_back({.kind = Expr::Kind::kVariable, .variable = index});
  }
  return mark;
}

bool has_entry_mark(const std::vector<Statement>& block, const std::string& path) {
  return std::any_of(block.begin(), block.end(), [&](const Statement& statement) {
    if (statement.value.name == kEnterModule) return statement.value.operands.at(0).literal->text == path;
    return has_entry_mark(statement.body, path) || has_entry_mark(statement.otherwise, path);
  });
}

std::vector<std::string> saved_module_paths(const Data& root) {
  std::vector<std::string> paths;
  std::unordered_set<const Data*> seen;
  for (std::vector<std::pair<std::string, const Data*>> pending{{"", &root}}; !pending.empty();) {
    const auto [path, object] = pending.back();
    pending.pop_back();
    if (object->kind != Data::Kind::kObject || !seen.insert(object).second) continue;
    paths.push_back(path);
    if (object->items.empty() || object->items[0]->kind != Data::Kind::kDict) continue;
    const std::vector<DataPtr>& entries = object->items[0]->items;
    for (size_t i = 0; i + 1 < entries.size(); i += 2) {
      pending.emplace_back(path + (path.empty() ? "" : ".") + entries[i]->text, entries[i + 1].get());
    }
  }
  return paths;
}

}  // namespace

std::vector<ModuleCall> module_calls(const Function& function, const SourceMap& sources) {
  std::vector<ModuleCall> calls{{.path = "", .end = function.body.size()}};
  size_t open = 0;
  for (size_t i = 0; i < function.body.size(); ++i) {
    if (function.body[i].position < 0) continue;
    const std::string_view path = sources.module_of(function.body[i].position);
    while (!is_within_module(path, calls[open].path)) open = calls[open].parent;
    while (calls[open].path != path) {
      calls.push_back({std::string(path.substr(0, path.find('.', calls[open].path.size() + 1))), i, i, open});
      open = calls.size() - 1;
    }
    for (size_t call = open; call != 0; call = calls[call].parent) calls[call].end = i + 1;
  }
  return calls;
}

std::vector<std::string> module_paths(const Program& program) {
  if (program.script) return saved_module_paths(*program.script->root);
  std::set<std::string> paths;
  if (program.exported && program.sources) {
    for (ModuleCall& call : module_calls(program.exported->main, *program.sources)) paths.insert(std::move(call.path));
  }
  return {paths.begin(), paths.end()};
}

Function with_marked_calls(const Function& function, const SourceMap& sources, const std::vector<std::string>& entered,
                           const std::vector<std::string>& left) {
  const std::vector<ModuleCall> calls = module_calls(function, sources);
  std::multimap<size_t, Statement> marks;  // By the statement that follows. One call ends before the next begins.
  for (const std::vector<std::string>* paths : {&left, &entered}) {
    for (const std::string& path : *paths) {
      const auto call =
          std::find_if(calls.begin() + 1, calls.end(), [&](const ModuleCall& c) { return c.path == path; });
      if (call == calls.end() || (paths == &entered && has_entry_mark(function.body, path))) continue;
      marks.emplace(paths == &left ? call->end : call->begin,
                    mark_of(paths == &left ? kLeaveModule : kEnterModule, function, *call));
    }
  }
  Function marked = function;
  for (auto mark = marks.rbegin(); mark != marks.rend(); ++mark) {
    marked.body.insert(marked.body.begin() + static_cast<std::ptrdiff_t>(mark->first), mark->second);
  }
  return marked;
}

}  // namespace pt2onnx::inline program
