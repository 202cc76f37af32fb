#pragma once

// The one header that a family of lowerings needs.
//
// A lowering is a plain function with one parameter for each argument of its schema, in order, except those that only
// say where a tensor lives: layout, device, pin_memory, memory_format, non_blocking, generator and requires_grad.
// It returns a Value, a number, `Values` for a tuple or a list of tensors, or an `Operand` for anything else.
// The dispatcher fills in defaults, repeats a single number given for an `int[N]`, and derives the in-place, `out=` and
// `_copy` forms. Views are lowered as copies: aliasing is the interpreter's business.

#include <initializer_list>
#include <optional>
#include <string_view>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "lower/adapter.h"
#include "lower/facts.h"

namespace pt2onnx::lower {

struct Lowering;
class LoweringTable;

/// How the dispatcher converts the arguments that a lowering takes as Value, optional<Value> or Values.
/// Numbers given for them take part as PyTorch's wrapped numbers do.
enum class Promote : uint8_t {
  kNone,
  kCommon,  // To `torch.result_type` of them all.
  kFloat,   // The same, but to float32 if that is an integer or bool.
};

/// Further facts about a lowering that was just added.
class Registration {
 public:
  explicit Registration(Lowering& lowering) : lowering_(&lowering) {}
  /// These four hold for the other overloads too.
  Registration view(Viewing viewing) const;
  Registration layout(ResultLayout layout) const;
  /// Autocast runs it in low precision, as it does products and convolutions.
  Registration autocast() const;
  /// A trace stores a Python number that it is given as a tensor.
  Registration traced_numbers() const;

  /// `except` names the schema's arguments that keep their dtype.
  Registration promote(Promote rule, std::initializer_list<std::string_view> except = {}) const;
  /// Vouches that the lowering is right for complex tensors. Others are never given any.
  Registration complex() const;
  /// A sentence for the operator reference on what the lowering refuses.
  Registration limit(std::string_view text) const;

 private:
  Lowering* lowering_;
};

class Registry {
 public:
  explicit Registry(LoweringTable& table) : table_(&table) {}

  /// `names` are overloads separated by spaces, such as "add.Tensor add.Scalar torchvision::nms". The namespace
  /// defaults to aten, and a name without a dot is the default overload. `function` may be a lambda without captures.
  template <typename Function>
  Registration add(std::string_view names, Function function) {
    return add(names, adapt(+function));
  }
  Registration add(std::string_view names, AdaptedFunction function);

 private:
  LoweringTable* table_;
};

/// Lowers another operator, such as "sum.dim_IntList", with its defaults and type promotion. The arguments are
/// positional, keyword-only ones included, and skip the same ones as a lowering's parameters do.
Operand call(std::string_view name, Operands arguments);

/// `torch.result_type` of tensors and numbers.
DType result_type(const Operands& operands);

/// The type that the archive recorded for a result of the operator being lowered. TorchScript records none, and nor is
/// there one inside `call`. For what only the capture knew, such as whether `squeeze` met a size of 1.
const ValueType* recorded_result(size_t index = 0);

}  // namespace pt2onnx::lower
