#include <cstdio>

#include "arguments.h"
#include "compile/report.h"
#include "operator_list.h"
#include "progress_bar.h"
#include "summary.h"
#include "support/printable.h"
#include "support/system.h"
#include "verify.h"

namespace pt2onnx::cli {
namespace {

void print(const std::string& text, std::FILE* stream = stdout) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

int finish(const Report& report, const Arguments& arguments, const std::string& summary = "") {
  print(arguments.json ? to_json(report) : summary);
  for (const Report::Diagnostic& diagnostic : report.diagnostics) print(to_text(diagnostic), stderr);
  return static_cast<int>(report.status);
}

int fail(const Error& error, const Arguments& arguments) {
  Report report;
  record(error, report);
  return finish(report, arguments);
}

Report convert_with_progress(const Arguments& arguments) {
  ProgressBar bar;
  ConvertOptions options = arguments.options;
  if (!arguments.quiet && is_standard_error_a_terminal()) {
    options.progress = [&](int64_t written, int64_t total) { bar.update(written, total); };
  }
  return convert(arguments.model, arguments.output, options);
}

int run_convert(const Arguments& arguments) {
  survive_file_size_limit();
  const Report report = convert_with_progress(arguments);
  return finish(report, arguments, report.ok() && !arguments.quiet ? conversion_summary(report) : "");
}

int run_inspect(const Arguments& arguments) {
  const Report report = inspect(arguments.model, arguments.options);
  return finish(report, arguments, report.format.empty() ? "" : inspection_summary(arguments.model, report));
}

int run_ops(const Arguments& arguments) {
  const std::vector<CatalogEntry> operators = matching_operators(arguments.pattern);
  print(arguments.json ? operators_as_json(operators) : operators_as_text(operators));
  if (operators.empty())
    print(fmt::format("No supported operator matches `{}`.\n", printable(arguments.pattern)), stderr);
  return 0;
}

int run_verify(const Arguments& arguments, const std::string& invoked_as) {
  hand_over_to_python(invoked_as, arguments.verify_arguments);
  return fail(Error(kBadArgument, "`verify` needs Python, and there is no python3 on the PATH"), arguments);
}

int explain_usage(const Arguments& arguments) {
  return fail(Error(kBadArgument, "{}", arguments.text).help("see `pt2onnx --help` and `pt2onnx COMMAND --help`"),
              arguments);
}

int run(int argc, const char* const* argv) {
  const Arguments arguments = parse_arguments(argc, argv);
  switch (arguments.command) {
    case Arguments::Command::kConvert:
      return run_convert(arguments);
    case Arguments::Command::kInspect:
      return run_inspect(arguments);
    case Arguments::Command::kOps:
      return run_ops(arguments);
    case Arguments::Command::kVerify:
      return run_verify(arguments, argv[0]);
    case Arguments::Command::kUsageError:
      return explain_usage(arguments);
    case Arguments::Command::kShowText:
      break;
  }
  print(arguments.text);
  return 0;
}

}  // namespace
}  // namespace pt2onnx::cli

int main(int argc, char** argv) { return pt2onnx::cli::run(argc, argv); }
