#include <cmath>

#include "read/files.h"
#include "read/frames.h"
#include "read/pt2/json.h"
#include "read/pt2/size_expression.h"

namespace pt2onnx::read {
namespace {

std::string text_of(const SizeExpr& size) {
  if (size.kind == SizeExpr::Kind::kNumber) return std::to_string(size.number);
  if (size.kind == SizeExpr::Kind::kSymbol) return size.symbol;
  constexpr const char* kNames[] = {"", "", "+", "*", "//", "%", "min", "max", "?"};
  std::string text = fmt::format("({}", kNames[static_cast<int>(size.kind)]);
  for (const SizeExpr& operand : size.operands) text += " " + text_of(operand);
  return text + ")";
}

TEST(SizeExpression, ReadsBothSyntaxes) {
  const Entries expected = {
      {"2*s0 - s1 + 1", "(+ (* 2 s0) (* -1 s1) 1)"},
      {"3*((s0 - 1)//2)", "(* 3 (// (+ s0 -1) 2))"},
      {"-s0**2", "(* -1 (* s0 s0))"},
      {"Max(1, Mod(u0, 4))", "(max 1 (% u0 4))"},
      {"Add(Mul(Integer(-2), Symbol('s7', positive=True, integer=True)), Integer(3))", "(+ (* -2 s7) 3)"},
      {"FloorDiv(Pow(Symbol('s0'), Integer(2)), Integer(4))", "(// (* s0 s0) 4)"},
  };
  for (const auto& [text, tree] : expected) EXPECT_EQ(text_of(parse_size_expression(text)), tree);
}

TEST(SizeExpression, SaysNothingAboutTheRest) {
  for (const std::string& text :
       {std::string(100'000, '('), std::string("s0/2"), std::string("1.5*s0"), std::string("s0**99999"),
        std::string("TruncToInt(ToFloat(s0))"), std::string("99999999999999999999"), std::string()}) {
    EXPECT_EQ(parse_size_expression(text).kind, SizeExpr::Kind::kOther);
  }
}

TEST(Json, KeepsNumbersExact) {
  const JsonDocument document(R"([9223372036854775807, -0.0, -Infinity, "Infinity", NaN, 5e-324, 0.1])");
  const std::vector<Json> items = document.root().items();
  EXPECT_EQ(items[0].integer(), INT64_MAX);
  EXPECT_TRUE(std::signbit(items[1].number()));
  EXPECT_EQ(items[2].number(), -INFINITY);
  EXPECT_EQ(items[3].number(), INFINITY);
  EXPECT_TRUE(std::isnan(items[4].number()));
  EXPECT_EQ(items[5].number(), 5e-324);
  EXPECT_EQ(items[6].number(), 0.1);
}

TEST(Json, StreamsItemsWithoutKeepingThem) {
  std::string seen;
  const auto consume = [&](Json item) { seen += item["n"].string(); };
  const JsonStream stream{{"a", "b"}, consume};
  const JsonDocument document(R"({"a": {"b": [{"n": "x"}, {"n": "y"}], "c": "z"}, "b": [1]})", {&stream, 1});
  EXPECT_EQ(seen, "xy");
  EXPECT_EQ(document.root()["a"]["b"].size(), 0U);
  EXPECT_EQ(document.root()["a"]["c"].string(), "z");
  EXPECT_EQ(document.root()["b"].size(), 1U);
}

TEST(Json, LimitsNesting) {
  EXPECT_TRUE(has(failure_of([] { JsonDocument{std::string(1'000'000, '[')}; }), "nesting"));
}

TEST(Frames, PreferTheUsersInnermost) {
  const Frame frame = user_frame_of_traceback(
      "File \"a.py\", line 1, in f\n  g()\n  File \"b.py\", line 22, in g\n  File \"/x/torch/nn/linear.py\", line 3");
  EXPECT_EQ(std::pair(frame.file, frame.line), std::pair(std::string_view("b.py"), 22));
  EXPECT_EQ(user_frame_of_tracer_stack("/x/torch/nn/linear.py(3): forward\nmy (1).py(40): f\n").file, "my (1).py");
}

TEST(Pt2, NamesInputsAndOutputs) {
  const ModelFile file(sample("torch-2.13/keywords.pt2"));
  std::string names;
  for (const Parameter& parameter : file.program().exported->main.parameters) names += parameter.name + " ";
  for (const ExportedGraph::Output& output : file.program().exported->outputs) names += output.name + " ";
  EXPECT_EQ(names, "parts_z_0 parts_z_1 parts_a gain bias y rest_0 rest_1_0 rest_1_1 ");
}

TEST(Pt2, KnowsWhereNodesCameFrom) {
  for (const char* name : {"torch-2.4/conv_bn.pt2", "torch-2.13/conv_bn.pt2"}) {
    const ModelFile file(sample(name));
    const Statement& last = file.program().exported->main.body.back();
    EXPECT_EQ(last.value.name, "aten::linear");
    EXPECT_EQ(file.program().sources->locate(last.position), (Location{"make.py", 68, "head"}));
  }
}

TEST(Pt2, SaysWhatIsWrongWithIt) {
  const auto edited = [](const std::string& entry, std::string_view from, std::string_view to) {
    return failure_after_edit("torch-2.13/conv_bn.pt2", entry, from, to);
  };
  const std::string graph = "models/model.json";
  const std::string weights = "data/weights/model_weights_config.json";
  EXPECT_TRUE(has(edited(graph, "\"major\": 8", "\"major\": 9"), "newer"));
  EXPECT_EQ(edited(graph, "\"minor\": 20", "\"minor\": 99"), "no error");
  EXPECT_TRUE(has(edited(graph, "as_float\"", "as_novelty\""), "as_novelty"));
  EXPECT_TRUE(has(edited(graph, "\"nodes\"", "\"nodez\""), "lacks `nodes`"));
  EXPECT_TRUE(has(edited(weights, "\"cpu\"", "\"meta\""), "meta"));
  EXPECT_EQ(edited(weights, "\"cpu\"", "\"cuda\""), "no error");
  EXPECT_TRUE(has(edited(weights, "weight_0", "../elsewhere"), "missing"));
  EXPECT_TRUE(
      has(edited(weights, "\"storage_offset\": {\"as_int\": 0", "\"storage_offset\": {\"as_int\": 1"), "bad-file"));
  EXPECT_TRUE(has(edited(weights, "\"dtype\": 7", "\"dtype\": 4"), "another dtype"));
}

}  // namespace
}  // namespace pt2onnx::read
