#include "program/input_spec.h"

#include <gtest/gtest.h>

namespace pt2onnx {
namespace {

/// Each spec in full, with `;` between them.
std::string understood(std::string_view text) {
  std::string result;
  for (const InputSpec& spec : parse_input_specs(text)) {
    result += (result.empty() ? "" : ";") + spec.name;
    if (!spec.dtype && !spec.leaves_out_dtype) continue;
    result += fmt::format(":{}[", spec.dtype ? to_string(*spec.dtype) : "");
    for (const InputSpec::Axis& axis : spec.axes) {
      result += (result.ends_with('[') ? "" : " ") + (axis.name.empty() ? std::to_string(axis.size) : axis.name);
    }
    result += ']';
  }
  return result;
}

TEST(InputSpec, ReadsNamesDTypesAndAxes) {
  EXPECT_EQ(understood(" my image : float32 [ batch , 3 ] "), "my image:float32[batch 3]");
  EXPECT_EQ(understood("x:long[]"), "x:int64[]");
  EXPECT_EQ(understood("input:0:bool[1]"), "input:0:bool[1]");
  EXPECT_EQ(understood("a[0]:int8[max_length,box2]"), "a[0]:int8[max_length box2]");
  EXPECT_EQ(understood("long:half[box2]"), "long:float16[box2]");
  for (const char* name : {"x", "x2", "box2", "0", "input.1", "long", "f(x)", "layer 1", "_"}) {
    EXPECT_EQ(understood(name), name);
  }
}

TEST(InputSpec, ReadsWhatPeopleType) {
  for (const char* text : {"x:fp32[1,3]", "x:float[1,3]", "x:FP32[1x3]", "x:torch.float32(1, 3)", "x=f32[1,3]",
                           "x:1x3:fp32", "x:float32:1,3", "x:1,3:float32", "x[1,3]f32", "x:[1,3]:float32"}) {
    EXPECT_EQ(understood(text), "x:float32[1 3]") << text;
  }
  for (const char* text : {"1x3", "1X3", "1,3", "(1, 3)", "[1,3]", "inputshape=[1,3]"}) {
    EXPECT_EQ(understood(text), ":[1 3]") << text;
  }
  for (const char* text : {"x:1x3", "x=1,3", "x[1,3]", "x:[1,3]", "'x':1x3"})
    EXPECT_EQ(understood(text), "x:[1 3]") << text;
  EXPECT_EQ(understood("float32[?,None,*,-1,'n']"), ":float32[-1 -1 -1 -1 n]");
  EXPECT_EQ(understood("x:-1x3"), "x:[-1 3]");
  EXPECT_EQ(understood("batchx3x8"), ":[batch 3 8]");
  EXPECT_EQ(understood("x:(5,)"), "x:[5]");
}

TEST(InputSpec, ReadsSeveralInOneArgument) {
  EXPECT_EQ(understood("a:1x3,b:4"), "a:[1 3];b:[4]");
  EXPECT_EQ(understood("a:n,3,b:n,4"), "a:[n 3];b:[n 4]");
  EXPECT_EQ(understood("[1,3]f32,[4]i64"), ":float32[1 3];:int64[4]");
  EXPECT_EQ(understood("a:float32[1,3], b:bool[]"), "a:float32[1 3];b:bool[]");
}

TEST(InputSpec, RejectsWhatItCannotRead) {
  for (const char* text : {"", "x:float32", "fp32", "x:real[1]", "x:float32[1,]", "x:float32[-2]", "x:float32[2n]",
                           "x:float32[1", "x:float32[[1]]", "x:float32[99999999999999999999]", "a,b", "a:bool[1],b",
                           "x:float32[n 3]", "1 3 8", "1x3xf32", "input:0", "x:float32[1,nx3x8]", "x:bool[1]bool]"}) {
    EXPECT_THROW(parse_input_specs(text), Error) << text;
  }
}

}  // namespace
}  // namespace pt2onnx
