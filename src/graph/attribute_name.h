#pragma once

#include <iterator>
#include <string_view>

#include "graph/attribute_kind.h"

namespace pt2onnx::inline graph {

void no_operator_has_such_an_attribute();  // Never defined: the compiler names it in its message.

constexpr bool is_attribute_name(std::string_view name, std::string_view among) {
  for (size_t at = among.find(name); at != std::string_view::npos; at = among.find(name, at + 1)) {
    if (among[at - 1] == ' ' && among[at + name.size()] == ' ') return true;
  }
  return false;
}

/// A string literal that compiles only if some operator has an attribute of that name, and of the kind if one is given.
template <AttributeKind... kKind>
struct AttributeName {
  consteval AttributeName(const char* name) : text(name) {
    bool is_known = false;
    for (size_t kind = 0; kind < std::size(kAttributeNames); ++kind) {
      const bool is_wanted = ((kind == static_cast<size_t>(kKind)) && ...);
      is_known = is_known || (is_wanted && is_attribute_name(text, kAttributeNames[kind]));
    }
    if (!is_known) no_operator_has_such_an_attribute();
  }

  const char* text;
};

using IntName = AttributeName<AttributeKind::kInt>;
using IntsName = AttributeName<AttributeKind::kInts>;
using FloatName = AttributeName<AttributeKind::kFloat>;
using StringName = AttributeName<AttributeKind::kString>;

}  // namespace pt2onnx::inline graph
