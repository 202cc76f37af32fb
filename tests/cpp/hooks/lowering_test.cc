// Custom lowerings through the public API alone.

#include <gtest/gtest.h>

#include <stdexcept>

#include "pt2onnx/pt2onnx.h"

namespace pt2onnx {
namespace {

using Lower = std::function<custom::Fragment(const custom::Call&)>;

Lower as(const std::string& type, std::map<std::string, custom::Literal> attributes = {}, int opset = 0) {
  return [=](const custom::Call& call) {
    custom::Fragment fragment{.opset = opset};
    fragment.results = {fragment.add(type, {call.arguments[0].value}, attributes)};
    return fragment;
  };
}

Report with(std::vector<custom::Lowering> lowerings, int opset = 20, const std::string& kind = "pt2") {
  return inspect("tests/archives/torch-2.13/conv_bn." + kind, {.opset = opset, .lowerings = std::move(lowerings)});
}

std::string failure(Lower lower) {
  const Report report = with({{"aten::relu", 1, std::move(lower)}});
  return report.ok() ? "" : report.diagnostics.at(0).message;
}

TEST(CustomLowering, ServesHigherOpsetsUntilANewerOne) {
  const std::vector<custom::Lowering> lowerings = {{"aten::relu", 17, as("my::New")},
                                                   {"aten::relu", 11, as("my::Old")}};
  EXPECT_EQ(with(lowerings, 10).nodes.count("Relu"), 1U);
  EXPECT_EQ(with(lowerings, 16).nodes.count("Old"), 1U);
  EXPECT_EQ(with(lowerings, 17).nodes.count("New"), 1U);
}

TEST(CustomLowering, TakesItsTypeFromOurOwnInTorchScript) {
  const Report report = with({{"aten::relu", 1, as("my::Relu")}}, 20, "traced.pt");
  EXPECT_TRUE(report.diagnostics.empty());
  EXPECT_EQ(report.outputs.at(0).shape, with({}).outputs.at(0).shape);
}

TEST(CustomLowering, SeesNamedArgumentsWithDefaults) {
  std::vector<int64_t> dilation;
  with({{"aten::max_pool2d.default", 1, [&](const custom::Call& call) {
           EXPECT_EQ(call.arguments.at(4).name, "dilation");
           dilation = std::get<std::vector<int64_t>>(call.arguments.at(4).literal.value());
           return as("my::Pool")(call);
         }}});
  EXPECT_EQ(dilation.at(0), 1);
}

TEST(CustomLowering, MistakesAreReported) {
  const auto has = [](const std::string& text, const char* part) { return text.find(part) != std::string::npos; };
  EXPECT_PRED2(has, failure(as("NoSuchOp")), "no operator `NoSuchOp`");
  EXPECT_PRED2(has, failure(as("IsNaN")), "where PyTorch gives float32");
  EXPECT_PRED2(has, failure(as("Softmax", {}, 11)), "means something else");
  EXPECT_PRED2(has, failure(as("Relu", {{"alpha", 1.0}})), "checker");
  EXPECT_PRED2(has, failure([](const custom::Call&) { return custom::Fragment{.results = {"nothing"}}; }), "`nothing`");
  EXPECT_PRED2(has, failure([](const custom::Call&) -> custom::Fragment { throw std::runtime_error("not so"); }),
               "not so");
}

}  // namespace
}  // namespace pt2onnx
