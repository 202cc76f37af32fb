#include "support/wildcards.h"

#include <gtest/gtest.h>

namespace pt2onnx {
namespace {

TEST(Wildcards, APatternSpellsAllOfTheText) {
  for (const char* pattern : {"abcab", "*", "a*b", "*ab", "a?c**", "*a*a*b*"}) {
    EXPECT_TRUE(matches_wildcards(pattern, "abcab")) << pattern;
  }
  for (const char* pattern : {"", "abc", "*a", "b*", "abcab?", "*a*a*a*"}) {
    EXPECT_FALSE(matches_wildcards(pattern, "abcab")) << pattern;
  }
  EXPECT_TRUE(matches_wildcards("*", ""));
}

}  // namespace
}  // namespace pt2onnx
