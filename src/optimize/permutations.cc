// A chain of reshapes and transposes does no more than one reshape, one transpose and another reshape, and often less.
// Its axes are cut into factors that each step only regroups or reorders.

#include <algorithm>

#include "graph/algebra.h"
#include "optimize/match.h"
#include "optimize/patterns.h"
#include "optimize/reshapes.h"

namespace pt2onnx::optimize {
namespace {

constexpr size_t kLongestChain = 6;

/// The factors of each axis, by number. An axis of size 1 has none.
using Groups = std::vector<Ints>;

Ints flattened(const Groups& groups) {
  Ints all;
  for (const Ints& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::optional<Dim> exact_quotient(Dim a, Dim b) {
  if (b == 0) return std::nullopt;
  const Dim quotient = floor_div(a, b);
  return !quotient.is_unknown() && quotient * b == a ? std::optional(quotient) : std::nullopt;
}

class Factors {
 public:
  explicit Factors(const Shape& source) : sizes_(source) {
    for (int64_t axis = 0; axis < std::ssize(source); ++axis) first_.push_back(source[axis] == 1 ? Ints() : Ints{axis});
    last_ = first_;
  }

  /// False if the step mixes factors in a way that no transpose can undo.
  bool follow(const Node& step) {
    if (step.op != Op::kTranspose) return regroup(step.output().shape());
    const Groups before = std::exchange(last_, {});
    for (const int64_t axis : step.get_ints("perm")) last_.push_back(before[axis]);
    return true;
  }

  const Groups& first() const { return first_; }
  const Groups& last() const { return last_; }
  Dim size(const Ints& group) const {
    Dim size = 1;
    for (const int64_t factor : group) size = size * sizes_[factor];
    return size;
  }

 private:
  bool regroup(const Shape& shape) {
    Ints order = flattened(last_);
    last_.clear();
    size_t next = 0;
    for (Dim missing : shape) {
      last_.emplace_back();
      while (missing != 1) {
        if (next == order.size()) return false;
        const int64_t factor = order[next++];
        last_.back().push_back(factor);
        if (const std::optional<Dim> rest = exact_quotient(missing, sizes_[factor])) {
          missing = *rest;
          continue;
        }
        const std::optional<Dim> surplus = exact_quotient(sizes_[factor], missing);
        if (!surplus) return false;
        order.insert(order.begin() + static_cast<int64_t>(next), cut(factor, std::exchange(missing, 1), *surplus));
      }
    }
    return next == order.size();
  }

  /// Returns the number of the inner part.
  int64_t cut(int64_t factor, Dim outer, Dim inner) {
    const int64_t added = std::ssize(sizes_);
    sizes_[factor] = outer;
    sizes_.push_back(inner);
    for (Ints& group : first_) {
      const auto place = std::find(group.begin(), group.end(), factor);
      if (place != group.end()) group.insert(place + 1, added);
    }
    return added;
  }

  Shape sizes_;
  Groups first_;
  Groups last_;
};

/// The order in which whole groups give the factors of `other`, if they can. Empty groups face empty ones if possible.
std::optional<Ints> order_within(const Groups& groups, const Groups& other) {
  const Ints wanted = flattened(other);
  Ints order;
  Ints empty;
  for (int64_t i = 0; i < std::ssize(groups); ++i) (groups[i].empty() ? empty : order).push_back(i);
  const auto place = [&](int64_t i) { return std::find(wanted.begin(), wanted.end(), groups[i].front()); };
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return place(a) < place(b); });
  Groups ordered;
  for (const int64_t i : order) ordered.push_back(groups[i]);
  if (flattened(ordered) != wanted) return std::nullopt;
  auto spare = empty.begin();
  for (int64_t i = 0; i < std::ssize(other) && i <= std::ssize(order) && spare != empty.end(); ++i) {
    if (other[i].empty()) order.insert(order.begin() + i, *spare++);
  }
  order.insert(order.end(), spare, empty.end());
  return order;
}

/// The longest runs of factors that lie side by side both at first and at last, in their last order.
Groups common_runs(const Factors& factors) {
  const Ints before = flattened(factors.first());
  Groups runs;
  for (const int64_t factor : flattened(factors.last())) {
    const auto place = std::find(before.begin(), before.end(), factor);
    if (runs.empty() || place == before.begin() || place[-1] != runs.back().back()) runs.emplace_back();
    runs.back().push_back(factor);
  }
  return runs;
}

/// A reshape to `shape`, then a transpose, then a reshape to the result's shape.
struct Plan {
  Shape shape;
  Ints permutation;
};

Plan plan_through(const Factors& factors, const Groups& axes, const Ints& order) {
  Plan plan{{}, inverse_permutation(order)};
  for (const int64_t axis : order) plan.shape.push_back(factors.size(axes[axis]));
  return plan;
}

std::vector<Plan> plans(const Factors& factors, const Shape& source) {
  if (flattened(factors.first()) == flattened(factors.last())) return {{source, iota(0, std::ssize(source))}};
  std::vector<Plan> all;
  if (const auto order = order_within(factors.last(), factors.first())) {
    all.push_back(plan_through(factors, factors.last(), *order));
  }
  if (const auto order = order_within(factors.first(), factors.last())) all.push_back({source, *order});
  const Groups runs = common_runs(factors);
  all.push_back(plan_through(factors, runs, *order_within(runs, factors.first())));
  return all;
}

Value follow_plan(const Plan& plan, Value source, const Node& last, size_t nodes_before) {
  const Value reshaped = reshape_cheaply(source, plan.shape);
  if (!reshaped) return {};
  const Value moved = transpose(reshaped, plan.permutation);
  const bool needs_last = moved.shape() != last.output().shape();
  const size_t nodes = (reshaped != source ? 1 : 0) + (moved != reshaped ? 1 : 0) + (needs_last ? 1 : 0);
  if (nodes >= nodes_before) return {};
  if (const Value result = reshape_cheaply(moved, last.output().shape())) return result;
  return last.op == Op::kReshape && last.get_int("allowzero") != 0 ? reapply_to(last, 0, moved) : Value();
}

Value shorten(const std::vector<const Node*>& backwards) {
  const Value source = backwards.back()->input(0);
  Factors factors(source.shape());
  if (!std::all_of(backwards.rbegin(), backwards.rend(), [&](const Node* step) { return factors.follow(*step); })) {
    return {};
  }
  for (const Plan& plan : plans(factors, source.shape())) {
    if (const Value result = follow_plan(plan, source, *backwards.front(), backwards.size())) return result;
  }
  return {};
}

Value shorten_chain(Node& node) {
  std::vector<const Node*> backwards{&node};
  for (Value x = node.input(0); backwards.size() < kLongestChain; x = x.node().input(0)) {
    if (!is_rearranging(x.node().op) || !has_one_use(x)) break;
    backwards.push_back(&x.node());
  }
  for (; backwards.size() > 1; backwards.pop_back()) {
    if (const Value result = shorten(backwards)) return result;
  }
  return {};
}

/// Whether an operand is the same wherever the elements of the others are moved.
bool is_scalar_operand(Value operand) { return !operand || operand.rank() == 0; }

/// Moves a step above a function of one tensor, to meet another step of its kind.
Value lift_over_function(Node& node) {
  const Node& function = node.input(0).node();
  if (!is_elementwise(function.op) || !has_one_use(node.input(0))) return {};
  const auto tensor = std::find_if_not(function.inputs.begin(), function.inputs.end(), is_scalar_operand);
  if (tensor == function.inputs.end() || !std::all_of(tensor + 1, function.inputs.end(), is_scalar_operand)) return {};
  const Op inner = tensor->node().op;
  const bool is_same_kind = node.op == Op::kTranspose ? inner == Op::kTranspose : is_reshaping(inner);
  // The step must not come to handle a dtype that the target may lack it for.
  if (!is_same_kind || !has_one_use(*tensor) || tensor->dtype() != node.output().dtype()) return {};
  return reapply_to(function, tensor - function.inputs.begin(), reapply_to(node, 0, *tensor));
}

/// Operands that were all transposed alike are combined first, and transposed once.
Value sink_transposes(Node& node) {
  const Node* first = nullptr;
  Values sources = node.inputs;
  int64_t count = 0;
  for (Value& operand : sources) {
    if (is_scalar_operand(operand)) continue;
    const Node* step = sole_producer(operand, Op::kTranspose);
    if (!step || (first && first->get_ints("perm") != step->get_ints("perm"))) return {};
    first = step;
    operand = step->input(0);
    ++count;
  }
  if (count < 2 || first->output().dtype() != node.output().dtype()) return {};
  return reapply_to(*first, 0, reapply(node, std::move(sources)));
}

}  // namespace

void add_permutations(Patterns& patterns) {
  patterns.add_where(is_rearranging, shorten_chain);
  patterns.add_where(is_rearranging, lift_over_function);
  patterns.add_where(is_elementwise, sink_transposes);
}

}  // namespace pt2onnx::optimize
