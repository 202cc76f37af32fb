#include <cmath>

#include "read/files.h"
#include "read/saved_data.h"
#include "read/script/parser.h"

namespace pt2onnx::read {
namespace {

ScriptModule parsed(const std::string& text) {
  const CodeFile file{"code/__torch__.py", "__torch__", text};
  CodeContext context{.constants = {int_data(7)}};
  ScriptModule module;
  declare_enums(file, context);
  parse_code(file, context, module);
  return module;
}

Function function_of(const std::string& body) {
  return parsed("def f(x: Tensor,\n    n: int=2) -> Tensor:\n" + body).functions.at("__torch__.f");
}

Expr value_of(const std::string& expression) { return function_of("  y = " + expression + "\n").body.at(0).value; }

TEST(Script, ReadsLiterals) {
  EXPECT_EQ(value_of("-9223372036854775808").literal->integer, INT64_MIN);
  EXPECT_TRUE(std::signbit(value_of("-0.").literal->real));
  EXPECT_EQ(value_of("1e+30").literal->real, 1e30);
  EXPECT_EQ(value_of("-inf").literal->real, -INFINITY);
  EXPECT_TRUE(std::isnan(value_of("nan").literal->real));
  EXPECT_EQ(value_of("1.-2.5j").literal->imaginary, -2.5);
  EXPECT_EQ(value_of(R"("a\n\"\303\251\\")").literal->text, "a\n\"é\\");
  EXPECT_EQ(value_of(R"x("\0)+\/.)")x").literal->text, "é");
  EXPECT_EQ(value_of("CONSTANTS.c0").literal->integer, 7);
}

TEST(Script, ReadsCalls) {
  const Expr sum = value_of("torch.sum(x, [0], dtype=None)");
  EXPECT_EQ(sum.name, "aten::sum");
  EXPECT_EQ(sum.operands.at(2).keyword, "dtype");
  EXPECT_EQ(value_of("ops.prim.dtype(x)").name, "prim::dtype");
  EXPECT_EQ(value_of("(x).forward(n, )").operands.at(0).kind, Expr::Kind::kAttribute);
  EXPECT_EQ(value_of("__torch__.a.C.__new__(__torch__.a.C)").operands.at(0).operands.at(0).name, "__torch__.a.C");
  EXPECT_EQ(value_of("annotate(Dict[str, Tuple[()]], {})").type->arguments.at(1).name, "Tuple");
  EXPECT_EQ(value_of("isinstance(x, (int, Tensor))").type->name, "Union");
  EXPECT_EQ(value_of("(x,)").kind, Expr::Kind::kTuple);
  EXPECT_EQ(value_of("(x)").kind, Expr::Kind::kVariable);
}

TEST(Script, ReadsStatements) {
  using Kind = Statement::Kind;
  const Function f = function_of(R"(  a, b = n, x
  c, = x
  if a:
    if b:
      pass
  else:
    for i in range(n):
      x.count = i
  d : Optional[int] = None
  return x
)");
  ASSERT_EQ(f.body.size(), 4U);
  EXPECT_EQ(f.body[0].value.kind, Expr::Kind::kTuple);
  EXPECT_EQ(f.body[1].kind, Kind::kUnpack);
  EXPECT_TRUE(f.body[2].body.at(0).otherwise.empty());
  EXPECT_EQ(f.body[2].otherwise.at(0).body.at(0).targets.at(0).name, "count");
  EXPECT_EQ(f.body[3].value.name, "annotate");
  EXPECT_EQ(f.result.variable, f.parameters[0].variable);
}

TEST(Script, TellsAnEnumsMemberFromAFunction) {
  const ScriptModule module = parsed("def f() -> int:\n  y = __torch__.E.A\n  return y\nclass E(Enum):\n  A = 1\n");
  EXPECT_EQ(module.functions.at("__torch__.f").body.at(0).value.kind, Expr::Kind::kAttribute);
  EXPECT_EQ(module.classes.at("__torch__.E").constants.at("A").literal->integer, 1);
}

TEST(Script, SharesOnlyMethodsThatAreAlikeAndKeepsTheirPositions) {
  const auto module_with = [](std::string_view name, std::string_view last_line) {
    return fmt::format(
        "class {0}(Module):\n  def f(self: __torch__.{0},\n    x: int) -> int:\n    y = x\n    {1}\n"
        "  def g(self: __torch__.{0}) -> int:\n    return 1\n",
        name, last_line);
  };
  const std::string text =
      module_with("A", "return y") + module_with("Long", "return y") + module_with("C", "return x");
  const ScriptModule module = parsed(text);
  const auto method = [&](const std::string& type, const char* name) {
    return module.classes.at("__torch__." + type).methods.at(name);
  };
  const Method copy = method("Long", "f");
  EXPECT_EQ(copy.function, method("A", "f").function);
  EXPECT_NE(copy.function, method("C", "f").function);
  EXPECT_EQ(method("Long", "g").function, method("C", "g").function);
  EXPECT_EQ(static_cast<size_t>(copy.function->body.at(0).position + copy.position_shift),
            text.find("y = x", text.find("class Long")));
}

TEST(Script, RefusesWhatIsMalformedOrTooDeep) {
  for (const char* bad :
       {"\"open", "\"open\\", "CONSTANTS.c1", "unassigned", "torch.add(x", "x +", "99999999999999999999", ""}) {
    EXPECT_TRUE(has(failure_of([&] { value_of(bad); }), "cannot read the saved code")) << bad;
  }
  EXPECT_TRUE(has(failure_of([] { value_of(std::string(100'000, '[')); }), "nesting"));
  std::string chain = "x";
  for (int i = 0; i < 100'000; ++i) chain += ".a";
  EXPECT_TRUE(has(failure_of([&] { value_of(chain); }), "limit"));
}

TEST(Script, ReadsModules) {
  const ModelFile hooked(sample("torch-2.13/hooked.scripted.pt"));
  const ScriptModule& module = *hooked.program().script;
  EXPECT_EQ(module.classes.at(module.root->text).pre_hooks, std::vector<std::string>{"before_forward"});
  EXPECT_EQ(ModelFile(sample("torch-2.13/division.traced.pt")).program().script->version, 4);

  const ModelFile traced(sample("torch-2.13/conv_bn.traced.pt"));
  const SavedTensor& input = tensor_of(item_of(traced.program().script->traced_inputs->items.at(1), 0));
  EXPECT_EQ(input.sizes.size(), 4U);
  EXPECT_EQ(input.storage, nullptr);
}

TEST(Script, KnowsWhereStatementsCameFrom) {
  for (const char* name :
       {"1.6/conv_bn.scripted", "1.6/conv_bn.traced", "2.13/conv_bn.scripted", "2.13/conv_bn.traced"}) {
    const ModelFile file(sample(fmt::format("torch-{}.pt", name)));
    const ScriptModule& module = *file.program().script;
    std::string places;
    const Method& forward = module.classes.at(module.root->text).methods.at("forward");
    for (const Statement& statement : forward.function->body) {
      const Location place = file.program().sources->locate(statement.position + forward.position_shift);
      places += fmt::format("{}:{} ", place.file, place.line);
    }
    EXPECT_TRUE(has(places, "make.py:67 ") && has(places, "make.py:68 ")) << name;
  }
}

}  // namespace
}  // namespace pt2onnx::read
