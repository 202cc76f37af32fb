// Einstein summation. PyTorch's notation is freer than what runtimes take, so equations are put in a plain form:
// lower-case letters, an explicit result, no ellipsis and no broadcasting.

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

// A letter's code, or for an axis under the ellipsis its negative place from the ellipsis's end.
using Labels = Ints;

struct Factor {
  Value tensor;
  Labels labels;
};

constexpr std::string_view kEllipsis = "...";

bool has(const Labels& labels, int64_t label) { return std::count(labels.begin(), labels.end(), label) != 0; }

Labels parse_labels(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find(kEllipsis);
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int64_t place = -ellipsis_rank; place < 0; ++place) labels.push_back(place);
      i += kEllipsis.size() - 1;
      continue;
    }
    const char letter = term[i];
    require((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'), "`{}` is not a valid subscript",
            term);
    labels.push_back(letter);
  }
  return labels;
}

std::vector<Factor> parse_factors(std::string_view terms, const Values& tensors) {
  require(std::count(terms.begin(), terms.end(), ',') + 1 == std::ssize(tensors), "`{}` does not describe {} tensors",
          terms, tensors.size());
  std::vector<Factor> factors;
  for (const Value tensor : tensors) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const Labels labels = parse_labels(term, tensor.rank() - std::ssize(term) + std::ssize(kEllipsis));
    require(std::ssize(labels) == tensor.rank(), "`{}` does not describe a tensor of shape {}", term, tensor.shape());
    factors.push_back({tensor, labels});
  }
  return factors;
}

struct Index {
  Dim size = 1;
  int64_t uses = 0;
};
using Indices = std::map<int64_t, Index>;

Indices indices_of(const std::vector<Factor>& factors) {
  Indices indices;
  for (const Factor& factor : factors) {
    for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
      Index& index = indices[factor.labels[axis]];
      index = {broadcast(index.size, factor.tensor.shape()[axis]), index.uses + 1};
    }
  }
  return indices;
}

// The ellipsis, then the letters that occur once, in alphabetical order.
Labels implicit_result(const Indices& indices) {
  Labels labels;
  for (const auto& [label, index] : indices) {
    if (label < 0 || index.uses == 1) labels.push_back(label);
  }
  return labels;
}

void drop_broadcast_axes(Factor& factor, const Indices& indices) {
  for (int64_t axis = factor.tensor.rank() - 1; axis >= 0; --axis) {
    const auto label = factor.labels.begin() + axis;
    if (factor.tensor.size(axis) != 1 || indices.at(*label).size == 1) continue;
    factor.tensor = squeeze(factor.tensor, {axis});
    factor.labels.erase(label);
  }
}

Value contract(const std::vector<Factor>& factors, const Labels& result, const Indices& indices) {
  if (indices.size() > 26) refuse("an einsum has {} different indices, and ONNX has letters for 26", indices.size());
  const auto spell = [&](const Labels& labels) {
    std::string text;
    for (const int64_t label : labels)
      text += static_cast<char>('a' + std::distance(indices.begin(), indices.find(label)));
    return text;
  };
  std::string equation;
  Values tensors;
  for (const Factor& factor : factors) {
    equation += (tensors.empty() ? "" : ",") + spell(factor.labels);
    tensors.push_back(factor.tensor);
  }
  equation += "->" + spell(result);
  return op::Einsum(tensors, {.equation = equation});
}

// The factor with an axis for each of the result's labels, if it has no other and none twice.
std::optional<Value> aligned(const Factor& factor, const Labels& result) {
  Ints order;
  Ints missing;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    const auto found = std::find(factor.labels.begin(), factor.labels.end(), result[axis]);
    if (found == factor.labels.end()) {
      missing.push_back(static_cast<int64_t>(axis));
    } else {
      order.push_back(found - factor.labels.begin());
    }
  }
  if (order.size() != factor.labels.size()) return std::nullopt;
  return unsqueeze(transpose(factor.tensor, order), missing);
}

// Factors that take part in no sum are just multiplied in.
Value multiply(const std::vector<Factor>& factors, const Labels& result, const Indices& indices) {
  Values plain;
  std::vector<Factor> summed;
  for (const Factor& factor : factors) {
    if (const std::optional<Value> tensor = aligned(factor, result)) {
      plain.push_back(*tensor);
    } else {
      summed.push_back(factor);
    }
  }
  if (!summed.empty()) {
    Labels kept = result;
    std::erase_if(kept, [&](int64_t label) {
      return std::none_of(summed.begin(), summed.end(),
                          [&](const Factor& factor) { return has(factor.labels, label); });
    });
    plain.push_back(*aligned({contract(summed, kept, indices), kept}, result));
  }
  Value y = plain[0];
  for (size_t i = 1; i < plain.size(); ++i) y = call("mul.Tensor", {y, plain[i]}).value();
  return y;
}

/// Whether PyTorch reduces an operand by itself. It does that with `sum`, which widens integers.
bool sums_alone(const std::vector<Factor>& factors, const Labels& result) {
  std::map<int64_t, std::set<const Factor*>> holders;
  for (const Factor& factor : factors) {
    for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
      const bool counts = factors.size() == 1 || factor.tensor.shape()[axis] != 1;
      if (counts && !has(result, factor.labels[axis])) holders[factor.labels[axis]].insert(&factor);
    }
  }
  return std::any_of(holders.begin(), holders.end(), [](const auto& entry) { return entry.second.size() == 1; });
}

Value einsum(std::string_view text, const Values& tensors, Ignored /*path*/) {
  std::string equation(text);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<Factor> factors = parse_factors(equation.substr(0, arrow), tensors);
  const Indices indices = indices_of(factors);
  const int64_t ellipsis_rank = indices.empty() ? 0 : std::max<int64_t>(-indices.begin()->first, 0);
  const Labels result =
      arrow == std::string::npos ? implicit_result(indices) : parse_labels(equation.substr(arrow + 2), ellipsis_rank);
  Shape shape;
  for (const int64_t label : result) {
    require(indices.contains(label) && std::count(result.begin(), result.end(), label) == 1,
            "each subscript of the result of `{}` must be an input's, and occur once", text);
    shape.push_back(indices.at(label).size);
  }
  if (const DType dtype = tensors[0].dtype();
      is_integer(dtype) && dtype != DType::kInt64 && sums_alone(factors, result)) {
    if (factors.size() > 2) refuse("PyTorch widens these integers at a step that depends on its order of contraction");
    for (Factor& factor : factors) factor.tensor = cast(factor.tensor, DType::kInt64);
  }
  for (Factor& factor : factors) {
    if (factor.tensor.known_empty()) return zeros(shape, factor.tensor.dtype());
    drop_broadcast_axes(factor, indices);
  }
  return multiply(factors, result, indices);
}

}  // namespace

void register_einsum(Registry& r) {
  r.add("einsum", einsum)
      .promote(Promote::kCommon)
      .complex()
      .limit("At most 26 different indices.")
      .layout(ResultLayout::kOwn)
      .autocast();
}

}  // namespace pt2onnx::lower
