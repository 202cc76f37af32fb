#include "onnx/schemas.h"

#include <gtest/gtest.h>

namespace pt2onnx {
namespace {

TEST(OnnxSchemas, AnOpsetHasTheLatestVersionUpToIt) {
  EXPECT_EQ(onnx_format::find_onnx_schema("Softmax", 10)->since_version, 1);
  EXPECT_EQ(onnx_format::find_onnx_schema("Softmax", 12)->since_version, 11);
  EXPECT_EQ(onnx_format::find_onnx_schema("Softmax", 13)->since_version, 13);
  EXPECT_GE(onnx_format::newest_opset(), kPinnedOpset);
}

TEST(OnnxSchemas, FutureDeprecatedAndUnknownOperatorsHaveNone) {
  EXPECT_EQ(onnx_format::find_onnx_schema("Gelu", 19), nullptr);
  EXPECT_NE(onnx_format::find_onnx_schema("Upsample", 9), nullptr);
  EXPECT_EQ(onnx_format::find_onnx_schema("Upsample", 10), nullptr);
  EXPECT_EQ(onnx_format::find_onnx_schema("Nonesuch", 20), nullptr);
}

TEST(OnnxSchemas, GiveDTypesAndDefaults) {
  const onnx_format::OnnxSchema& gather = *onnx_format::find_onnx_schema("Gather", 13);
  EXPECT_EQ(gather.inputs.at(1).dtypes, (std::vector{DType::kInt32, DType::kInt64}));
  EXPECT_EQ(gather.inputs.at(0).type_variable, gather.outputs.at(0).type_variable);
  EXPECT_EQ(gather.attributes.at(0).default_value->ints, Ints{0});
  EXPECT_FALSE(onnx_format::find_onnx_schema("Concat", 13)->attributes.at(0).default_value);
  EXPECT_FALSE(onnx_format::find_onnx_schema("SequenceAt", 11)->inputs.at(0).dtypes.empty());
}

}  // namespace
}  // namespace pt2onnx
