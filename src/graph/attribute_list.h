#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace pt2onnx::inline graph {

/// Collects a node's attributes, leaving out unset ones and empty lists.
class AttributeList {
 public:
  template <typename T>
  AttributeList& add(const char* name, const T& value) {
    attributes_.push_back(Attribute::of(name, value));
    return *this;
  }
  template <typename T>
  AttributeList& add(const char* name, const std::optional<T>& value) {
    return value ? add(name, *value) : *this;
  }
  template <typename T>
  AttributeList& add(const char* name, const std::vector<T>& values) {
    if (!values.empty()) attributes_.push_back(Attribute::of(name, values));
    return *this;
  }
  std::vector<Attribute> take() { return std::move(attributes_); }

 private:
  std::vector<Attribute> attributes_;
};

}  // namespace pt2onnx::inline graph
