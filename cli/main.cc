#include <cerrno>
#include <cstdio>
#include <system_error>

#include "arguments.h"
#include "compile/report.h"
#include "hand_over.h"
#include "operator_list.h"
#include "progress_bar.h"
#include "summary.h"
#include "support/printable.h"
#include "support/system.h"
#include "target_list.h"

namespace pt2onnx::cli {
namespace {

bool print(const std::string& text, std::FILE* stream) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

/// Prints the result, then the diagnostics, and gives the exit status.
int conclude(const std::string& result, Report report = {}) {
  if (!print(result, stdout)) {
    record(Error(kBadFile, "cannot write to standard output: {}", std::generic_category().message(errno)), report);
  }
  for (const Report::Diagnostic& diagnostic : report.diagnostics) print(to_text(diagnostic), stderr);
  return static_cast<int>(report.status);
}

int finish(const Report& report, const Arguments& arguments, const std::string& summary = "") {
  return conclude(arguments.json ? to_json(report) : summary, report);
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

int run_in_python(const Arguments& arguments, const std::string& invoked_as) {
  hand_over_to_python(invoked_as, arguments.python_arguments);
  const std::string name = arguments.calibration.empty() ? arguments.python_arguments.front() : "--calibration";
  return fail(Error(kBadArgument, "`{}` needs Python, and there is no python3 on the PATH", name), arguments);
}

int run_convert(const Arguments& arguments, const std::string& invoked_as) {
  const bool is_piped = is_standard_output(arguments.output);
  if (is_piped && arguments.json) {
    return fail(Error(kBadArgument, "standard output cannot take both the model and --json"), arguments);
  }
  if (is_standard_error(arguments.output)) {
    return fail(Error(kBadArgument, "`{}` is standard error, where messages would mix with the model", arguments.output)
                    .help("send the model alone to a file or a pipe"),
                arguments);
  }
  if (!arguments.calibration.empty()) return run_in_python(arguments, invoked_as);
  survive_closed_pipes();
  const Report report = convert_with_progress(arguments);
  const std::string summary = report.ok() && !arguments.quiet ? conversion_summary(report) : "";
  if (is_piped) print(summary, stderr);
  return finish(report, arguments, is_piped ? "" : summary);
}

int run_inspect(const Arguments& arguments) {
  const Report report = inspect(arguments.model, arguments.options);
  return finish(report, arguments, report.format.empty() ? "" : inspection_summary(arguments.model, report));
}

int run_ops(const Arguments& arguments) {
  const std::vector<lower::CatalogEntry> operators = matching_operators(arguments.pattern);
  if (operators.empty())
    print(fmt::format("No supported operator matches `{}`.\n", printable(arguments.pattern)), stderr);
  return conclude(arguments.json ? operators_as_json(operators) : operators_as_text(operators));
}

int explain_usage(const Arguments& arguments) {
  return fail(Error(kBadArgument, "{}", arguments.text).help("{}", arguments.advice), arguments);
}

int run(const std::vector<std::string>& line) {
  const Arguments arguments = parse_arguments({line.begin() + (line.empty() ? 0 : 1), line.end()});
  switch (arguments.command) {
    case Arguments::Command::kConvert:
      return run_convert(arguments, line.front());
    case Arguments::Command::kInspect:
      return run_inspect(arguments);
    case Arguments::Command::kOps:
      return run_ops(arguments);
    case Arguments::Command::kTargets:
      return conclude(arguments.json ? targets_as_json() : targets_as_text());
    case Arguments::Command::kInPython:
      return run_in_python(arguments, line.front());
    case Arguments::Command::kUsageError:
      return explain_usage(arguments);
    case Arguments::Command::kShowText:
      break;
  }
  return conclude(arguments.text);
}

}  // namespace
}  // namespace pt2onnx::cli

int main(int argc, char** argv) { return pt2onnx::cli::run(pt2onnx::start_command(argc, argv)); }
