#include "support/from_text.h"

#include <gtest/gtest.h>

#include <cmath>
#include <string_view>
#include <utility>

namespace pt2onnx {
namespace {

/// The number, or -1 where there is none, and the length of its text.
std::pair<double, int> number_at(std::string_view text) {
  double number = -1;
  const std::from_chars_result result = from_text(text.data(), text.data() + text.size(), number);
  return {number, static_cast<int>(result.ptr - text.data())};
}

TEST(FromText, RoundsCorrectly) {
  EXPECT_EQ(number_at("0.1").first, 0.1);
  EXPECT_EQ(number_at("-2.5E+3").first, -2500);
  EXPECT_EQ(number_at("9007199254740993.0001").first, 9007199254740994.0);
  EXPECT_EQ(number_at("1.7976931348623157e308").first, 1.7976931348623157e308);
  EXPECT_EQ(number_at("2.2250738585072014e-308").first, 0x1p-1022);
  EXPECT_EQ(number_at("5e-324").first, 0x1p-1074);
  EXPECT_TRUE(std::signbit(number_at("-0.").first));
  EXPECT_EQ(number_at("-Infinity").first, -INFINITY);
  EXPECT_TRUE(std::isnan(number_at("NaN").first));
}

TEST(FromText, EndsWhereTheNumberDoes) {
  EXPECT_EQ(number_at("3e"), std::pair(3.0, 1));
  EXPECT_EQ(number_at(".5,1"), std::pair(0.5, 2));
  EXPECT_EQ(number_at("0x10"), std::pair(0.0, 1));
  EXPECT_EQ(number_at("1e999"), std::pair(-1.0, 5));
  for (const char* text : {"", "-", ".", "+1", " 1", "e5"}) EXPECT_EQ(number_at(text), std::pair(-1.0, 0)) << text;
}

}  // namespace
}  // namespace pt2onnx
