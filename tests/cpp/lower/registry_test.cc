#include "lower/registry.h"

#include <gtest/gtest.h>

#include "lower/dispatch.h"

namespace pt2onnx::lower {
namespace {

TEST(Registry, EveryLoweringFitsItsSchema) {
  for (const std::string& mistake : LoweringTable::builtin().mistakes()) ADD_FAILURE() << mistake;
}

TEST(Registry, ExplainsMistakes) {
  LoweringTable table;
  Registry registry(table);
  registry.add("relu relu no_such_operator", [](Value x) { return x; });
  registry.add("softmax.int", [](Value x, int64_t, DType) { return x; });
  registry.add("t", [](Value x, int64_t) { return x; });
  const std::vector<std::string> mistakes = table.mistakes();
  ASSERT_EQ(mistakes.size(), 4);
  EXPECT_EQ(mistakes[0], "aten::relu is registered twice");
  EXPECT_EQ(mistakes[1], "aten::no_such_operator is not an overload in aten_schemas.txt");
  EXPECT_TRUE(mistakes[2].starts_with("the lowering's parameter for `dtype` must be optional"));
  EXPECT_TRUE(mistakes[3].starts_with("the lowering has 2 parameters and needs 1"));
}

TEST(Registry, DerivesInPlaceOutAndCopyForms) {
  const std::map<std::string, std::string> plain_forms = {{"aten::pow_.Scalar", "aten::pow.Tensor_Scalar"},
                                                          {"aten::__iand__.Tensor", "aten::__and__.Tensor"},
                                                          {"aten::add.out", "aten::add.Tensor"},
                                                          {"aten::zeros.out", "aten::zeros"},
                                                          {"aten::select_copy.int", "aten::select.int"}};
  for (const auto& [derived, plain] : plain_forms) {
    const std::optional<Implementation> found = find_implementation(*find_schema(derived));
    ASSERT_TRUE(found) << derived;
    EXPECT_EQ(found->schema->full_name(), plain);
  }
}

}  // namespace
}  // namespace pt2onnx::lower
