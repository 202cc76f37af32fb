#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "interpret/values/item.h"
#include "tensor/substitution.h"

namespace pt2onnx::interpret {

/// Relates what torch.export recorded to our own types, and holds ours against it.
class RecordedSizes {
 public:
  void define(const std::string& symbol, Dim size) { symbols_[symbol] = size; }
  /// Says what an input's size was in the recorder's run.
  void define_example(Dim size, int64_t example);
  /// `Dim::unknown()` if it mentions a symbol that has no value here.
  Dim evaluate(const SizeExpr& size) const;
  ValueType type_of(const RecordedType& recorded) const;

  /// Throws an internal error on a contradiction. Else it learns what the recorded symbols stand for, and returns the
  /// value with the recorded sizes in place of those that we could not infer.
  Value conform(Value value, const RecordedType& recorded);
  Scalar conform(const Scalar& number, const RecordedType& recorded);
  /// Only learns what the symbols stand for.
  void learn(const Item& item, const RecordedType& recorded);

 private:
  Dim match(const SizeExpr& recorded, Dim ours);

  std::unordered_map<std::string, Dim> symbols_;
  Substitution examples_;
};

/// The order of a tensor's axes in memory, if its strides were recorded.
std::optional<Ints> recorded_order(const RecordedType& recorded);

}  // namespace pt2onnx::interpret
