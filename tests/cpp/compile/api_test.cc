#include <gtest/gtest.h>
#include <pt2onnx/pt2onnx.h>

#include <future>
#include <stdexcept>

#include "scratch_folder.h"

namespace pt2onnx {
namespace {

constexpr const char* kModel = "tests/archives/torch-2.13/attention.pt2";

TEST(Api, ConversionsInSeveralThreadsDoNotInterfere) {
  const ScratchFolder folder;
  const auto convert_to = [&](const std::string& name, int opset) {
    return convert(kModel, folder / (name + std::to_string(opset)), {.opset = opset}).ok();
  };
  std::vector<std::future<bool>> runs;
  for (int opset = 13; opset <= 20; ++opset)
    runs.push_back(std::async(std::launch::async, convert_to, "at-once", opset));
  for (std::future<bool>& run : runs) EXPECT_TRUE(run.get());
  for (int opset = 13; opset <= 20; ++opset) {
    ASSERT_TRUE(convert_to("alone", opset));
    const auto files = folder.contents();
    EXPECT_TRUE(files.at("alone" + std::to_string(opset)) == files.at("at-once" + std::to_string(opset)));
  }
}

TEST(Api, ProgressEndsAtTheSizeOfTheFiles) {
  const ScratchFolder folder;
  std::pair<int64_t, int64_t> last;
  const Report report =
      convert(kModel, folder / "out.onnx", {.external_data = true, .progress = [&](int64_t written, int64_t total) {
                                              last = {written, total};
                                            }});
  ASSERT_EQ(report.files.size(), 2U);
  const int64_t size = report.files[0].bytes + report.files[1].bytes;
  EXPECT_EQ(last, std::pair(size, size));
}

TEST(Api, AFailureIsAReportAndLeavesNoFile) {
  const ScratchFolder folder;
  EXPECT_EQ(convert(folder / "missing.pt2", folder / "out.onnx").status, Report::Status::kBadInput);
  const auto interrupt = [](int64_t, int64_t) { throw std::runtime_error("stop"); };
  EXPECT_FALSE(convert(kModel, folder / "out.onnx", {.progress = interrupt}).ok());
  EXPECT_TRUE(folder.contents().empty());
}

TEST(Api, ABrokenInvariantIsAReportAndTheLibraryGoesOn) {
  const ScratchFolder folder;
  const auto overrun = [](const custom::Call& call) { return custom::Fragment{.results = {call.arguments[99].value}}; };
  const Report report = convert(kModel, folder / "out.onnx", {.lowerings = {{"aten::linear", 1, overrun}}});
  EXPECT_EQ(report.status, Report::Status::kInternalError);
  EXPECT_EQ(report.diagnostics.at(0).code, "internal-error");

  std::optional<int64_t> nothing;
  const auto in_mid_write = [&](int64_t written, int64_t) { *nothing += written; };
  EXPECT_EQ(convert(kModel, folder / "out.onnx", {.progress = in_mid_write}).status, Report::Status::kInternalError);
  EXPECT_FALSE(convert(kModel, folder / "out.onnx", {.progress = [](int64_t, int64_t) { throw 1; }}).ok());
  EXPECT_TRUE(folder.contents().empty());
  EXPECT_TRUE(convert(kModel, folder / "out.onnx").ok());
}

TEST(Api, ADiagnosticSaysWhatWhereAndWhatToDo) {
  const Report::Diagnostic diagnostic{false, "code", "what\nerror: forged", "how", 2, "net.py", 7, "head", "aten::f"};
  EXPECT_EQ(to_text(diagnostic),
            "error[code]: what\n"
            "  error: forged (2 times)\n"
            "  at net.py:7, module head, operator aten::f\n"
            "  help: how\n");
}

}  // namespace
}  // namespace pt2onnx
