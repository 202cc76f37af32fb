#include "program/input_spec.h"

#include <gtest/gtest.h>

namespace pt2onnx {
namespace {

TEST(InputSpec, ReadsNamesDTypesAndAxes) {
  const InputSpec spec = parse_input_spec(" my image : float32 [ batch , 3 ] ");
  EXPECT_EQ(spec.name, "my image");
  EXPECT_EQ(spec.dtype, DType::kFloat32);
  ASSERT_EQ(spec.axes.size(), 2);
  EXPECT_EQ(spec.axes[0].name, "batch");
  EXPECT_EQ(spec.axes[1].size, 3);
  EXPECT_TRUE(parse_input_spec("x:long[]").axes.empty());
  EXPECT_EQ(parse_input_spec("input:0:bool[1]").name, "input:0");
  EXPECT_FALSE(parse_input_spec("x").dtype);
}

TEST(InputSpec, RejectsWhatItCannotRead) {
  for (const char* text : {"", "x[1]", "x:float32", "x:real[1]", "x:float32[1,]", "x:float32[-1]", "x:float32[2n]",
                           "x:float32[1", "x:float32[99999999999999999999]"}) {
    EXPECT_THROW(parse_input_spec(text), Error) << text;
  }
}

}  // namespace
}  // namespace pt2onnx
