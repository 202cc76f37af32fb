#include "compile/inventory.h"

#include <set>
#include <tuple>
#include <unordered_set>

namespace pt2onnx {
namespace {

struct Named {
  std::string name;
  const Data* data;
};

std::vector<Named> roots(const Program& program) {
  if (program.script) return {{"", program.script->root.get()}};
  std::vector<Named> literals;
  for (const Statement& statement : program.exported->main.body) {
    if (statement.value.kind == Expr::Kind::kLiteral) literals.push_back({"", statement.value.literal.get()});
  }
  return literals;
}

std::vector<Named> children(const Named& parent) {
  const auto below = [&](const std::string& step) { return parent.name.empty() ? step : parent.name + '.' + step; };
  const std::vector<DataPtr>& items = parent.data->items;
  std::vector<Named> result;
  for (size_t i = 0; i < items.size(); ++i) {
    if (parent.data->kind == Data::Kind::kObject) {
      result.push_back({parent.name, items[i].get()});
    } else if (parent.data->kind != Data::Kind::kDict) {
      result.push_back({below(std::to_string(i)), items[i].get()});
    } else if (i % 2 == 1) {
      const Data& key = *items[i - 1];
      result.push_back(
          {below(key.kind == Data::Kind::kString ? key.text : std::to_string(key.integer)), items[i].get()});
    }
  }
  return result;
}

int64_t stored_bytes(const SavedTensor& tensor) {
  return Constant::view(tensor.storage, component_dtype(tensor.dtype), tensor.sizes, tensor.strides, tensor.offset)
             .numel() *
         byte_width(tensor.dtype);
}

}  // namespace

void record_operators(const std::map<std::string, interpret::OperatorUse>& uses, Report& report) {
  report.operators.clear();
  for (const auto& [name, use] : uses) report.operators.push_back({name, use.count, use.is_supported});
}

void record_weights(const Program& program, Report& report) {
  report.weight_bytes = 0;
  std::unordered_set<const Data*> visited;
  std::set<std::tuple<const Storage*, int64_t, Ints>> views;
  const std::vector<Named> first = roots(program);
  std::vector<Named> pending(first.rbegin(), first.rend());
  while (!pending.empty()) {
    const Named item = std::move(pending.back());
    pending.pop_back();
    if (item.data == nullptr || !visited.insert(item.data).second) continue;
    if (item.data->kind != Data::Kind::kTensor) {
      const std::vector<Named> next = children(item);
      pending.insert(pending.end(), next.rbegin(), next.rend());
      continue;
    }
    const SavedTensor& tensor = *item.data->tensor;
    Report::Tensor& weight = report.weights.emplace_back(
        Report::Tensor{tensor.name.empty() ? item.name : tensor.name, std::string(to_string(tensor.dtype))});
    for (const int64_t size : tensor.sizes) weight.shape.push_back(std::to_string(size));
    if (tensor.storage && views.emplace(tensor.storage.get(), tensor.offset, tensor.sizes).second) {
      report.weight_bytes += stored_bytes(tensor);
    }
  }
  report.weight_count = std::ssize(report.weights);
}

}  // namespace pt2onnx
