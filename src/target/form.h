#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pt2onnx::inline graph {
struct Node;
}

namespace pt2onnx::inline target {

/// The nodes of one operator that pass some tests, such as `Resize mode=cubic` or `GridSample rank>4`.
/// docs/targets.md has the notation.
class OperatorForm {
 public:
  /// Throws `kBadArgument`.
  explicit OperatorForm(std::string_view text);

  /// `*` stands for all.
  const std::string& op_type() const { return op_type_; }
  bool is_whole_operator() const { return tests_.empty(); }
  bool matches(const Node& node) const;
  /// The node's operator, and the tests.
  std::string describe(const Node& node) const;

  struct Test {
    enum class Subject : uint8_t { kAttribute, kOutputCount, kOrigin, kRank, kSize, kDtype, kValue, kSource, kUses };
    static constexpr int kOutput = -1;

    Subject subject = Subject::kAttribute;
    std::string attribute = {};
    int port = 0;         // An input's position, or `kOutput`.
    char relation = '=';  // Or `!`, `<` or `>`.
    std::string word = {};
    double number = 0;
  };

 private:
  std::string op_type_;
  std::string tests_text_;
  std::vector<Test> tests_;
};

/// Throws `kBadArgument` unless some opset has the operator.
void require_onnx_operator(const std::string& name);

}  // namespace pt2onnx::inline target
