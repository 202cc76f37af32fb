#pragma once

// The signatures of PyTorch's operators on tensors.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/data.h"

namespace pt2onnx::inline program {

struct SchemaType {
  /// kAny is a type variable, and kObject a packed weight or anything else that we do not tell apart.
  enum class Base : uint8_t {
    kTensor,
    kScalar,
    kInt,
    kFloat,
    kComplex,
    kBool,
    kString,
    kDType,
    kDevice,
    kObject,
    kAny
  };

  Base base = Base::kAny;
  bool is_list = false;
  bool is_optional = false;
  bool has_optional_items = false;
  int64_t repeat = 0;  // The N of `int[N]`: how often a single number is repeated.
};

/// An argument or a result.
struct SchemaArgument {
  std::string name = {};
  SchemaType type = {};
  std::optional<Data> default_value = {};
  bool is_keyword_only = false;
  bool is_aliased = false;  // `Tensor(a)`: a result may share this argument's storage.
  bool is_written = false;  // `Tensor(a!)`

  bool is_out() const { return is_written && is_keyword_only; }
  /// Whether it only says where a tensor lives, as `device` does. Lowerings never see such arguments.
  bool is_placement() const;
};

struct Schema {
  std::string name;      // Such as `aten::add`.
  std::string overload;  // Empty for the default one.
  std::vector<SchemaArgument> arguments = {};
  std::vector<SchemaArgument> results = {};
  bool is_pointwise = false;
  std::string text = {};

  std::string full_name() const;
  std::optional<size_t> index_of(std::string_view argument) const;
};

/// `aten::add.Tensor`, or just the name for the default overload.
std::string overload_name(std::string_view name, std::string_view overload);

Schema parse_schema(std::string_view text);

/// An operator's overloads, in the order in which TorchScript tries them. Empty if it is unknown.
const std::vector<Schema>& schemas_named(std::string_view name);
const Schema* find_schema(std::string_view name, std::string_view overload);
/// Takes `aten::add.Tensor`.
const Schema* find_schema(std::string_view full_name);
/// The whole table, a schema to a line, sorted by operator.
std::string_view schema_table();

}  // namespace pt2onnx::inline program
