#include "arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "misspellings.h"
#include "option_flags.h"
#include "support/paths.h"
#include "support/system.h"

namespace pt2onnx::cli {
namespace {

using Command = Arguments::Command;

constexpr const char* kOverview =
    R"(Save a model in Python, then convert it. No Python or PyTorch is needed for the second step:

  torch.export.save(torch.export.export(model.eval(), example_args), "model.pt2")
  pt2onnx convert model.pt2 -o model.onnx

`pt2onnx COMMAND --help` tells more about each command.

Exit status: 0 done; 1 the model cannot be converted; 2 bad arguments, or a file that
cannot be read or written; 3 an internal error.)";

constexpr const char* kConvertExamples =
    R"(A SPEC is NAME, or NAME:DTYPE[DIMS] with PyTorch's name for the dtype. Each of DIMS is a number,
the name of a dynamic axis, or ? for one of its own. A SPEC with the name of one of the model's
inputs describes that input; the others describe the remaining tensors in order.
A .pt2 knows its inputs: there a SPEC renames one, or names or pins its dynamic axes.
TorchScript records no shapes, so it needs SPECs or --example-inputs.

Examples:
  pt2onnx convert model.pt2
  pt2onnx convert model.pt2 -o old.onnx --opset 11 --input image --output-name logits
  pt2onnx convert traced.pt --input 'image:float32[batch,3,224,224]'
  pt2onnx convert scripted.pt --example-inputs args.pt)";

constexpr const char* kOpsExamples = R"(In-place, out= and _copy forms follow from the operators listed.

Examples:
  pt2onnx ops conv
  pt2onnx ops 'aten::max*2d')";

void add_model(CLI::App& command, Arguments& arguments) {
  command.add_option("MODEL", arguments.model, "A .pt2 or TorchScript file; its content tells which")
      ->required()
      ->option_text(" ");
}

void add_json_flag(CLI::App& command, Arguments& arguments) {
  command.add_flag("--json", arguments.json, "Print the result as JSON");
}

CLI::App& add_command(CLI::App& app, const char* name, const char* help, Command command, Arguments& arguments) {
  return *app.add_subcommand(name, help)->callback([&arguments, command] { arguments.command = command; });
}

void add_convert(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, "convert", "Convert a saved PyTorch model to ONNX", Command::kConvert, arguments);
  command.footer(kConvertExamples);
  command
      .add_option("-o,--output", arguments.output,
                  "The file to write, or - for standard output (default: MODEL, ending in .onnx)")
      ->check(not_empty)
      ->option_text("OUT");
  add_model(command, arguments);
  add_option_flags(command, arguments.options, /*writes=*/true);
  command
      .add_option("--calibration", arguments.calibration,
                  "Real inputs for --quantize or --dtype: a torch.save of a list of argument tuples. Needs Python")
      ->check(not_empty)
      ->option_text("FILE")
      ->group("The graph");
  command.add_flag("-q,--quiet", arguments.quiet, "Print only warnings and errors");
  add_json_flag(command, arguments);
}

void add_inspect(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, "inspect", "Show a model's inputs, outputs, weights and operators, and whether it converts",
                  Command::kInspect, arguments);
  command.footer("It writes nothing, and exits with the status that `convert` would.");
  add_model(command, arguments);
  add_option_flags(command, arguments.options, /*writes=*/false);
  add_json_flag(command, arguments);
}

void add_ops(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, "ops", "List the supported PyTorch operators", Command::kOps, arguments);
  command.footer(kOpsExamples);
  command.add_option("PATTERN", arguments.pattern, "Only names that contain this; * stands for any text")
      ->option_text(" ");
  add_json_flag(command, arguments);
}

// The Python package parses the arguments of these.
void add_python_commands(CLI::App& app) {
  app.add_subcommand("pretrained", "Turn a Hugging Face model, by its name or folder, into a package that runs");
  app.add_subcommand("verify", "Compare an ONNX file with its model in PyTorch. Runs the model: trusted files only");
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) {
  Arguments arguments;
  const bool asks_for_json = std::find(words.begin(), words.end(), "--json") != words.end();
  if (!words.empty() && (words.front() == "verify" || words.front() == "pretrained")) {
    return {.command = Command::kInPython, .python_arguments = words, .json = asks_for_json};
  }

  CLI::App app("pt2onnx compiles PyTorch models to ONNX.", "pt2onnx");
  app.get_formatter()->column_width(34);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.set_version_flag("--version", std::string("pt2onnx ") + version(), "Print the version and exit");
  app.require_subcommand(0, 1);
  add_convert(app, arguments);
  add_inspect(app, arguments);
  add_ops(app, arguments);
  add_json_flag(add_command(app, "targets", "List the runtimes that --target knows", Command::kTargets, arguments),
                arguments);
  add_python_commands(app);
  app.footer(kOverview);

  try {
    reject_misread(words);
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));  // CLI11 takes them from the back.
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("A command (convert, inspect, ops, pretrained, targets or verify)");
  } catch (const CLI::CallForHelp&) {
    return {.command = Command::kShowText, .text = app.help()};
  } catch (const CLI::CallForVersion&) {
    return {.command = Command::kShowText, .text = app.version() + '\n'};
  } catch (const CLI::ParseError& error) {
    return {
        .command = Command::kUsageError, .json = asks_for_json, .text = error.what(), .advice = usage_advice(words)};
  }
  if (!arguments.calibration.empty()) arguments.python_arguments = words;
  if (arguments.output.empty()) {
    arguments.output = as_path(arguments.model).replace_extension(".onnx").string();
  }
  if (arguments.output == "-") arguments.output = kStandardOutput;
  return arguments;
}

}  // namespace pt2onnx::cli
