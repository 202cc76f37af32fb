#include "program/schema.h"

#include <gtest/gtest.h>

#include <sstream>

namespace pt2onnx {
namespace {

TEST(Schema, EveryLineOfTheTableCanBeFound) {
  std::istringstream lines{std::string(schema_table())};
  for (std::string line; std::getline(lines, line);) {
    const Schema* found = find_schema(line.substr(0, line.find('(')));
    ASSERT_NE(found, nullptr) << line;
  }
  EXPECT_TRUE(find_schema("aten::add.Tensor")->is_pointwise && !find_schema("aten::mm")->is_pointwise);
  EXPECT_EQ(find_schema("aten::add.no_such_overload"), nullptr);
  EXPECT_TRUE(schemas_named("a").empty() && schemas_named("zzz").empty());
}

TEST(Schema, ParsesTypesDefaultsAndAliases) {
  const Schema schema = parse_schema(
      R"(ns::f.g(Tensor(a -> *) x, Tensor?[] at, SymInt[2] pad=[0, -1], float? eps=1e-05, *, str mode="a, b", )"
      "Tensor(b!) out) -> (Tensor(a)[] parts, int)");
  EXPECT_EQ(schema.full_name(), "ns::f.g");
  ASSERT_EQ(schema.arguments.size(), 6);
  EXPECT_TRUE(schema.arguments[0].is_aliased && !schema.arguments[0].is_written);
  EXPECT_TRUE(schema.arguments[1].type.has_optional_items && !schema.arguments[1].type.is_optional);
  EXPECT_EQ(schema.arguments[2].type.repeat, 2);
  EXPECT_EQ(schema.arguments[2].default_value->items[1]->integer, -1);
  EXPECT_EQ(schema.arguments[3].default_value->real, 1e-5);
  EXPECT_EQ(schema.arguments[4].default_value->text, "a, b");
  EXPECT_TRUE(schema.arguments[5].is_out());
  ASSERT_EQ(schema.results.size(), 2);
  EXPECT_TRUE(schema.results[0].type.is_list);
}

}  // namespace
}  // namespace pt2onnx
