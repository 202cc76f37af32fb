#include "arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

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
    R"(A SPEC is NAME, or NAME:DTYPE[DIMS] with PyTorch's name for the dtype. Each of DIMS is a number
or the name of a dynamic axis. The k-th --input describes the k-th tensor of the flattened inputs.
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

// Each use of the flag takes one value, so that the model's path may follow it.
CLI::Option* add_repeatable(CLI::App& command, const char* flag, std::vector<std::string>& values,
                            const char* value_name, const char* help) {
  return command
      .add_option_function<std::string>(
          flag, [&values](const std::string& value) { values.push_back(value); }, help)
      ->trigger_on_parse()
      ->option_text(value_name);
}

void add_custom_operator_options(CLI::App& command, ConvertOptions& options) {
  add_repeatable(command, "--lowerings", options.lowering_files, "FILE",
                 "Functions in ONNX's text format, each the lowering of an operator");
  add_repeatable(command, "--map-op", options.operator_mappings, "NS::OP=DOMAIN::TYPE",
                 "Write an operator as one node of a custom domain");
  const auto set_version = [&options](const std::string& entry) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos ||
        !CLI::detail::lexical_cast(entry.substr(equals + 1), options.custom_opsets[entry.substr(0, equals)])) {
      throw CLI::ValidationError("--custom-opset", "`" + entry + "` is not DOMAIN=N");
    }
  };
  command.add_option_function<std::string>("--custom-opset", set_version, "A custom domain's version (default: 1)")
      ->trigger_on_parse()
      ->option_text("DOMAIN=N");
  const auto add_fallback = [&](const char* flag, custom::AtenFallback mode, const char* help) {
    return command
        .add_flag_callback(
            flag, [&options, mode] { options.aten_fallback = mode; }, help)
        ->option_text(" ");
  };
  add_fallback("--aten-fallback", custom::AtenFallback::kUnsupported, "Write unsupported operators as ATen nodes")
      ->excludes(add_fallback("--aten-only", custom::AtenFallback::kAll, "Write every operator as an ATen node"));
}

void add_model_options(CLI::App& command, Arguments& arguments) {
  ConvertOptions& options = arguments.options;
  command.add_option("MODEL", arguments.model, "A .pt2 or TorchScript file; its content tells which")
      ->required()
      ->option_text(" ");
  command.add_option("--opset", options.opset, "The ONNX opset to write, from 7 up (default: 20)")->option_text("N");

  command.option_defaults()->group("Inputs and outputs");
  add_repeatable(command, "--input", options.inputs, "SPEC", "Name or describe the next input");
  add_repeatable(command, "--output-name", options.output_names, "NAME", "Name the next output");
  command.add_option("--example-inputs", options.example_inputs, "A torch.save of the argument tuple, for TorchScript")
      ->option_text("FILE");
  command.add_option("--method", options.method, "The TorchScript method to convert (default: forward)")
      ->option_text("NAME");
  command.add_flag("--state-as-io", options.state_as_io, "Pass changed buffers and inputs in and out");
  command.add_flag("--keep-initializers-as-inputs", options.keep_initializers_as_inputs,
                   "List the weights as inputs too, so that callers can override them");
  command.add_flag("--no-params", options.no_params, "Leave the weights out, and make them plain inputs");

  command.option_defaults()->group("The graph");
  add_repeatable(command, "--avoid", options.avoid, "OP,...", "Replace these ONNX operators by their decompositions");
  command.add_option("--dtype", options.dtype, "Turn a float32 model into this dtype: float16")->option_text("DTYPE");
  command.add_flag("--keep-io-dtypes", options.keep_io_dtypes, "With --dtype, leave inputs and outputs as they are");
  command.add_flag("--spec-only", options.spec_only, "Add no casts for dtypes that ONNX Runtime has no kernel for");
  command.add_flag("--caffe2-int8", options.caffe2_int8, "Write a quantized model with Caffe2's Int8 operators");
  command.add_flag("--no-fold", options.no_fold, "Leave computations on weights in the graph");
  command.add_flag("--no-optimize", options.no_optimize, "Neither fuse nor simplify nodes");

  command.option_defaults()->group("Custom operators");
  add_custom_operator_options(command, options);
  command.option_defaults()->group("Options");
}

void add_json_flag(CLI::App& command, Arguments& arguments) {
  command.add_flag("--json", arguments.json, "Print the result as JSON");
}

CLI::App& add_command(CLI::App& app, const char* name, const char* help, Command command, Arguments& arguments) {
  return *app.add_subcommand(name, help)->callback([&arguments, command] { arguments.command = command; });
}

void add_convert(CLI::App& app, Arguments& arguments, std::vector<std::string>& metadata) {
  CLI::App& command =
      add_command(app, "convert", "Convert a saved PyTorch model to ONNX", Command::kConvert, arguments);
  command.footer(kConvertExamples);
  command.add_option("-o,--output", arguments.output, "The file to write (default: MODEL, ending in .onnx)")
      ->option_text("OUT");
  add_model_options(command, arguments);
  command.add_flag("--external-data", arguments.options.external_data, "Put weights in OUT.data, as is done past 2 GB");
  add_repeatable(command, "--metadata", metadata, "KEY=VALUE", "Add an entry to the model's metadata");
  command.add_flag("-q,--quiet", arguments.quiet, "Print only warnings and errors");
  add_json_flag(command, arguments);
}

void add_inspect(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, "inspect", "Show a model's inputs, outputs, weights and operators, and whether it converts",
                  Command::kInspect, arguments);
  command.footer("It writes nothing, and exits with the status that `convert` would.");
  add_model_options(command, arguments);
  add_json_flag(command, arguments);
}

void add_ops(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, "ops", "List the supported PyTorch operators", Command::kOps, arguments);
  command.footer(kOpsExamples);
  command.add_option("PATTERN", arguments.pattern, "Only names that contain this; * stands for any text")
      ->option_text(" ");
  add_json_flag(command, arguments);
}

// The Python package parses the arguments of `verify`.
void add_verify(CLI::App& app) {
  app.add_subcommand("verify", "Compare an ONNX file with its model in PyTorch. Runs the model: trusted files only");
}

std::map<std::string, std::string> parse_metadata(const std::vector<std::string>& entries) {
  std::map<std::string, std::string> metadata;
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw CLI::ValidationError("--metadata", "`" + entry + "` is not KEY=VALUE");
    }
    if (!metadata.emplace(entry.substr(0, equals), entry.substr(equals + 1)).second) {
      throw CLI::ValidationError("--metadata", "the key `" + entry.substr(0, equals) + "` is given twice");
    }
  }
  return metadata;
}

std::vector<std::string> split_at_commas(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) {
    for (const std::string& item : CLI::detail::split(list, ',')) items.push_back(CLI::detail::trim_copy(item));
  }
  return items;
}

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  const bool asks_for_json = std::find(words.begin(), words.end(), "--json") != words.end();
  if (!words.empty() && words.front() == "verify") {
    return {.command = Command::kVerify, .verify_arguments = {words.begin() + 1, words.end()}, .json = asks_for_json};
  }

  CLI::App app("pt2onnx compiles PyTorch models to ONNX.", "pt2onnx");
  app.get_formatter()->column_width(34);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.set_version_flag("--version", std::string("pt2onnx ") + version(), "Print the version and exit");
  app.require_subcommand(0, 1);
  std::vector<std::string> metadata;
  add_convert(app, arguments, metadata);
  add_inspect(app, arguments);
  add_ops(app, arguments);
  add_verify(app);
  app.footer(kOverview);

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command (convert, inspect, ops or verify)");
    arguments.options.metadata = parse_metadata(metadata);
    arguments.options.avoid = split_at_commas(arguments.options.avoid);
  } catch (const CLI::CallForHelp&) {
    return {.command = Command::kShowText, .text = app.help()};
  } catch (const CLI::CallForVersion&) {
    return {.command = Command::kShowText, .text = app.version() + '\n'};
  } catch (const CLI::ParseError& error) {
    return {.command = Command::kUsageError, .json = asks_for_json, .text = error.what()};
  }
  if (arguments.output.empty()) arguments.output = std::filesystem::path(arguments.model).replace_extension(".onnx");
  return arguments;
}

}  // namespace pt2onnx::cli
