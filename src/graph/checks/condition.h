#pragma once

// Conditions on sizes and values, in a form that can be reasoned about and put into words.

#include <optional>
#include <string>
#include <vector>

#include "graph/value.h"

namespace pt2onnx::inline graph {

struct Condition {
  enum class Kind : uint8_t {
    kAll,          // `parts`; true if there are none
    kAny,          // `parts`; false if there are none
    kZero,         // `size`
    kNotZero,      // `size`
    kNotNegative,  // `size`
    kTrue,         // `value`, a bool of one element
    kFalse,        // `value`
  };

  static Condition of(bool truth) { return {truth ? Kind::kAll : Kind::kAny}; }
  /// Looks through the comparisons and the logic that compute a bool of one element.
  static Condition of(Value truth);
  static Condition equal(Dim a, Dim b);
  static Condition at_least(Dim a, Dim b);

  bool is(bool truth) const { return kind == of(truth).kind && parts.empty(); }
  bool operator==(const Condition&) const = default;

  Kind kind = Kind::kAll;
  Dim size = {};
  Value value = {};
  std::vector<Condition> parts = {};
};

Condition operator!(const Condition& condition);
Condition operator&&(const Condition& a, const Condition& b);
Condition operator||(const Condition& a, const Condition& b);

/// What is left of a condition where all the facts hold.
Condition given(const Condition& condition, const std::vector<const Condition*>& facts);

/// Whether the inputs' sizes and numbers decide it, with no need to run the model.
bool is_on_inputs(const Condition& condition);
/// The name of the input axis that it allows only one size of, if it does.
std::string pinned_axis(const Condition& condition);
/// In the user's names for the axes.
std::string to_string(const Condition& condition);

}  // namespace pt2onnx::inline graph
