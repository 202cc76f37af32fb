#include "graph/algebra.h"
#include "graph/control.h"
#include "interpret/builtins/builtins.h"
#include "interpret/evaluator.h"
#include "interpret/values/containers.h"

namespace pt2onnx::interpret {
namespace {

Items joined(Items first, const Items& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Items rest_of(const Arguments& a, size_t first) {
  return {a.all().begin() + static_cast<int64_t>(std::min(first, a.size())), a.all().end()};
}

Values values_of(const Items& tensors) {
  Values values;
  for (const Item& tensor : tensors) values.push_back(read(tensor.tensor()).value());
  return values;
}

Items tensors_of(const Values& values) {
  Items tensors;
  for (const Value value : values) tensors.emplace_back(new_contiguous_tensor(value));
  return tensors;
}

/// The recorded symbols that a subgraph defines hold only for one run of it.
Item run(Evaluator& evaluator, const Item& subgraph, const Items& arguments) {
  RecordedSizes& sizes = evaluator.operators().sizes;
  const Temporarily<RecordedSizes> scope(sizes, sizes);
  const Function& function = subgraph.function();
  for (size_t i = 0; i < std::min(arguments.size(), function.parameters.size()); ++i) {
    const auto& recorded = function.variables.at(function.parameters[i].variable).recorded;
    if (recorded) sizes.learn(arguments[i], *recorded);
  }
  return evaluator.call(function, arguments);
}

Item cond(Evaluator& evaluator, const Arguments& a) {
  const Items operands = items_of(a[3]);
  const auto then_side = [&] { return run(evaluator, a[1], operands); };
  const auto else_side = [&] { return run(evaluator, a[2], operands); };
  if (!a[0].is_poison()) return evaluator.flow().if_else(truth_of(a[0]), then_side, else_side);
  then_side();  // Only for the problems that they hold.
  else_side();
  throw Poisoned{};
}

Item while_loop(Evaluator& evaluator, const Arguments& a) {
  const Items extra = items_of(a[3]);
  Cell& carried = *heap().new_cell(Item::tuple(items_of(a[2])));
  const auto condition = [&] {
    return truth_of(subscript(run(evaluator, a[0], joined(carried.item.items(), extra)), 0));
  };
  evaluator.flow().repeat_while(std::nullopt, condition(), [&](Dim /*iteration*/) {
    heap().assign(carried, run(evaluator, a[1], joined(carried.item.items(), extra)));
    return condition();
  });
  return carried.item;
}

/// The body takes the carried tensors, a row of each scanned one and the extra ones. Its results are the carried
/// tensors and then rows to stack, or with `stacks_carried` just the former, which are stacked too.
Values scan_rows(Evaluator& evaluator, const Item& body, const Values& initial, const Values& scanned,
                 const Items& extra, bool stacks_carried = false) {
  require(!scanned.empty(), "there is no tensor to scan");
  return loop(scanned.front().size(0), {}, initial, [&](Dim row, const Values& carried) {
    Values arguments = carried;
    for (const Value tensor : scanned) arguments.push_back(select(tensor, 0, row));
    const Values results = values_of(run(evaluator, body, joined(tensors_of(arguments), extra)).items());
    require(results.size() >= carried.size(), "the body of a scan has too few results");
    const auto middle = results.begin() + std::ssize(carried);
    return LoopStep{{results.begin(), middle}, {stacks_carried ? results.begin() : middle, results.end()}};
  });
}

Item scan(Evaluator& evaluator, const Arguments& a) {
  // PyTorch 2.6 also passes the axis and the direction.
  const bool has_direction = a.size() > 4;
  if (has_direction && (a.integer(3, 0) != 0 || a.integer(4, 0) != 0))
    refuse("this form of scan needs PyTorch 2.7 or later; export it again");
  return Item::tuple(tensors_of(
      scan_rows(evaluator, a[0], values_of(items_of(a[1])), values_of(items_of(a[2])), items_of(a.all().back()))));
}

Item map(Evaluator& evaluator, const Arguments& a) {
  return Item::tuple(tensors_of(scan_rows(evaluator, a[0], {}, values_of(items_of(a[1])), items_of(a[2]))));
}

Item associative_scan(Evaluator& evaluator, const Arguments& a) {
  Values firsts;
  Values others;
  for (const Value tensor : values_of(items_of(a[1]))) {
    firsts.push_back(select(tensor, 0, 0));
    others.push_back(slice(tensor, 0, 1, INT64_MAX));
  }
  const Values stacked = scan_rows(evaluator, a[0], firsts, others, a.has(2) ? items_of(a[2]) : Items(), true);
  Values results;
  for (size_t i = 0; i < firsts.size(); ++i) {
    results.push_back(concat({unsqueeze(firsts[i], {0}), stacked.at(firsts.size() + i)}, 0));
  }
  return Item::tuple(tensors_of(results));
}

Item with_autocast(Evaluator& evaluator, const Arguments& a) {
  const DType usual = a[0].text() == "cpu" ? DType::kBFloat16 : DType::kFloat16;
  const std::optional<DType> low = a.has(1) ? dtype_from_c10(a.integer(1, 0)) : usual;
  const Temporarily<std::optional<DType>> scope(evaluator.operators().autocast_dtype,
                                                truth_of(a[2]).to_bool() ? low : std::nullopt);
  return run(evaluator, a[4], rest_of(a, 5));
}

}  // namespace

Item call_higher_order(Evaluator& evaluator, std::string_view name, const Items& arguments) {
  using Rule = Item (*)(Evaluator&, const Arguments&);
  using A = const Arguments&;
  static const std::map<std::string_view, Rule> kRules = {
      {"cond", cond},
      {"while_loop", while_loop},
      {"scan", scan},
      {"map_impl", map},
      {"associative_scan", associative_scan},
      {"wrap_with_autocast", with_autocast},
      {"wrap_with_set_grad_enabled", [](Evaluator& e, A a) { return run(e, a[1], rest_of(a, 2)); }},
      {"invoke_subgraph", [](Evaluator& e, A a) { return run(e, a[0], rest_of(a, 2)); }},
      {"hints_wrapper", [](Evaluator& e, A a) { return run(e, a[0], items_of(a[1])); }},
      {"strict_mode", [](Evaluator& e, A a) { return run(e, a[0], items_of(a[1])); }},
      {"tag_activation_checkpoint", [](Evaluator& e, A a) { return run(e, a[0], rest_of(a, 1)); }},
  };
  const auto rule = kRules.find(name);
  evaluator.operators().count(fmt::format("higher_order::{}", name), rule != kRules.end());
  return rule->second(evaluator, Arguments(arguments));
}

}  // namespace pt2onnx::interpret
