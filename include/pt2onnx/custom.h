#pragma once

// Lowerings of your own. A lowering is a function from a call of a PyTorch operator to a few ONNX nodes.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace pt2onnx::custom {

struct TensorType {
  /// A number, or the name of a dynamic size. Equal names mean equal sizes; an empty one says nothing.
  using Size = std::variant<int64_t, std::string>;

  std::string dtype;  // PyTorch's name for it.
  std::vector<Size> shape = {};
};

struct Tensor {
  TensorType type;
  std::string bytes;  // The elements in row-major order, little-endian.
};

/// The value of an attribute. Bools are integers.
using Literal = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                             std::vector<std::string>, Tensor>;

struct Argument {
  enum class Kind : uint8_t { kNone, kTensor, kBool, kInt, kFloat, kString, kList };

  Kind kind = Kind::kNone;
  std::string name = {};  // In the operator's schema, if that is known.
  /// What a node's inputs call it. A number is then a scalar (int64, float32 or bool), a list of numbers a vector, and
  /// None, whose value is empty, an omitted input.
  std::string value = {};
  std::optional<TensorType> type = {};  // Of `value`, if it can be an input.
  std::optional<Literal> literal = {};  // Of a number, a string or a list of them that is known at export time.
  std::vector<Argument> items = {};     // Of a list.
};

struct Call {
  std::string name;      // Such as `aten::add`.
  std::string overload;  // Such as `Tensor`; empty for the default one.
  int opset = 0;         // The one being written.
  /// For PyTorch's own operators all of them, with defaults filled in; for others, those that the model gives.
  std::vector<Argument> arguments = {};
  std::vector<TensorType> results = {};  // As torch.export recorded them. TorchScript has none.
};

struct Node {
  std::string type;  // `Add`, or `domain::Type` outside ONNX's own domain.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  std::map<std::string, Literal> attributes = {};
};

/// The nodes that compute a call, in order.
struct Fragment {
  std::vector<Node> nodes = {};
  std::vector<std::string> results = {};
  bool returns_list = false;  // Tells a list of one tensor from a tensor.
  /// The types of values that cannot be inferred. Results need one where the call has none recorded.
  std::map<std::string, TensorType> types = {};
  int opset = 0;  // The one that the nodes are written for, if it is not the call's.

  /// Appends a node with one output, and returns that output's name.
  std::string add(std::string type, std::vector<std::string> inputs, std::map<std::string, Literal> attributes = {}) {
    std::string output = "%" + std::to_string(nodes.size());
    nodes.push_back({std::move(type), std::move(inputs), {output}, std::move(attributes)});
    return output;
  }
};

struct Lowering {
  /// `mylib::op` for all its overloads, or `aten::add.Tensor` or `aten::relu.default` for one.
  std::string name;
  /// It serves this opset and all higher ones, up to the next that has a lowering of its own.
  int since_opset = 1;
  /// An exception that it throws refuses the model, with its message.
  std::function<Fragment(const Call&)> lower;
};

/// Which operators become `ATen` nodes, for a runtime that has PyTorch's kernels.
enum class AtenFallback : uint8_t { kNever, kUnsupported, kAll };

}  // namespace pt2onnx::custom
