#include "support/contained.h"

#include <gtest/gtest.h>

#include <optional>
#include <span>
#include <vector>

#include "support/error.h"

namespace pt2onnx {
namespace {

std::string code_of_failure(FunctionRef<void()> work) {
  try {
    contained(work);
  } catch (const Error& error) {
    return std::string(error.code().name);
  }
  return "none";
}

TEST(Contained, ABrokenInvariantIsAnError) {
  std::vector<int> numbers(2);
  const volatile size_t past_the_end = 2;
  std::optional<int> nothing;
  EXPECT_EQ(code_of_failure([&] { numbers[past_the_end] = 1; }), "internal-error");
  EXPECT_EQ(code_of_failure([&] { std::span<int>{numbers}[past_the_end] = 1; }), "internal-error");
  EXPECT_EQ(code_of_failure([&] { numbers[0] = *nothing; }), "internal-error");
  EXPECT_EQ(code_of_failure([&] { numbers[1] = 1; }), "none");
}

TEST(Contained, TheInnermostCallGetsTheError) {
  std::optional<int> nothing;
  std::string inner;
  const auto fail_twice = [&] {
    inner = code_of_failure([&] { ++*nothing; });
    ++*nothing;
  };
  EXPECT_EQ(code_of_failure(fail_twice), "internal-error");
  EXPECT_EQ(inner, "internal-error");
}

}  // namespace
}  // namespace pt2onnx
