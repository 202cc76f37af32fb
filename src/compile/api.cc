// The functions of include/pt2onnx/pt2onnx.h that work on files.

#include <future>

#include "compile/compile.h"
#include "compile/inventory.h"
#include "compile/report.h"
#include "compile/save.h"
#include "interpret/survey.h"
#include "read/read.h"
#include "support/system.h"
#include "support/version.h"

namespace pt2onnx {
namespace {

void protect_input(const std::string& input, const std::string& output_path) {
  for (const std::string& written : {output_path, data_path(output_path)}) {
    if (!is_same_file(input, written)) continue;
    throw Error(kBadArgument, "writing `{}` would destroy the input `{}`", written, input)
        .help("choose another name for the output");
  }
}

struct Job {
  const Program& program;
  const CompileOptions& options;
  /// Returns once the weights are known to match their checksums, or throws.
  FunctionRef<void()> await_weights;
};

// The checksums are verified beside the work. Damage explains any other failure, so it is reported in its place.
Report with_model(const std::string& path, const ConvertOptions& options, FunctionRef<void(const Job&, Report&)> work) {
  return reporting([&](Report& report) {
    const CompileOptions resolved = resolve(options);
    const ModelFile file(path);
    const std::shared_future<void> verified = std::async([&] { file.verify_weights(); });
    const auto await_weights = [&] { verified.get(); };
    Report result = reporting([&](Report& partial) { work({file.program(), resolved, await_weights}, partial); });
    await_weights();
    report = std::move(result);
  });
}

}  // namespace

Report convert(const std::string& model_path, const std::string& output_path, const ConvertOptions& options) {
  return with_model(model_path, options, [&](const Job& job, Report& report) {
    protect_input(model_path, output_path);
    protect_input(options.example_inputs, output_path);
    std::optional<OnnxModel> model = compile(job.program, job.options, report);
    if (model) report.files = save(*model, output_path, options, job.await_weights);
  });
}

Report inspect(const std::string& model_path, const ConvertOptions& options) {
  return with_model(model_path, options, [](const Job& job, Report& report) {
    std::optional<OnnxModel> model = compile(job.program, job.options, report);
    record_weights(job.program, report);
    if (job.program.script && report.status == Report::Status::kBadInput) {  // Usually for want of input specs.
      record_operators(operators_in_code(*job.program.script), report);
    }
    if (!model) return;
    model->check();
    report.oldest_opset = oldest_working_opset(job.program, job.options);
  });
}

const char* version() { return kVersion; }

}  // namespace pt2onnx
