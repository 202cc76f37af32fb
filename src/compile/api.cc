// The functions of include/pt2onnx/pt2onnx.h that work on files.

#include <future>

#include "compile/compile.h"
#include "compile/inventory.h"
#include "compile/report.h"
#include "compile/save.h"
#include "compile/unused_options.h"
#include "interpret/survey.h"
#include "read/read.h"
#include "support/contained.h"
#include "support/version.h"

namespace pt2onnx {
namespace {

struct Job {
  const Program& program;
  const CompileOptions& options;
  const UnusedOptions& unused;
  /// Returns once all that was read is known to be what was saved, or throws.
  FunctionRef<void()> await_weights;

  std::optional<onnx_format::OnnxModel> compile(Report& report, bool surveys = false) const {
    std::optional<onnx_format::OnnxModel> model =
        surveys ? compile_and_survey(program, options, report) : pt2onnx::compile(program, options, report);
    unused.warn_of_example(program, report);
    unused.warn_of_others(model, report);
    return model;
  }
};

// The checksums are verified beside the work. Damage explains any other failure, so it is reported in its place.
Report with_model(const std::string& path, const ConvertOptions& options, FunctionRef<void(const Job&, Report&)> work) {
  return reporting([&](Report& report) {
    CompileOptions resolved = resolve(options);
    const UnusedOptions unused(options, resolved);
    const read::ModelFile file(path);
    const std::shared_future<void> verified = std::async([&] { contained([&] { file.verify_weights(); }); });
    const auto await_weights = [&] {
      verified.wait();
      file.require_unchanged();
      verified.get();
    };
    Report result = reporting([&](Report& partial) {
      work({file.program(), resolved, unused, await_weights}, partial);
    });
    if (result.files.empty()) await_weights();
    report = std::move(result);
  });
}

}  // namespace

Report convert(const std::string& model_path, const std::string& output_path, const ConvertOptions& options) {
  return with_model(model_path, options, [&](const Job& job, Report& report) {
    protect_inputs({model_path}, output_path);
    protect_inputs(files_read(options), output_path);
    if (std::optional<onnx_format::OnnxModel> model = job.compile(report))
      save(*model, output_path, options, job.await_weights, report);
  });
}

Report inspect(const std::string& model_path, const ConvertOptions& options) {
  return with_model(model_path, options, [](const Job& job, Report& report) {
    std::optional<onnx_format::OnnxModel> model = job.compile(report, /*surveys=*/true);
    record_weights(job.program, report);
    if (job.program.script && report.status == Report::Status::kBadInput) {  // Usually for want of input specs.
      record_operators(interpret::operators_in_code(*job.program.script), report);
    }
    if (model) model->check();
  });
}

const char* version() { return kVersion; }

}  // namespace pt2onnx
