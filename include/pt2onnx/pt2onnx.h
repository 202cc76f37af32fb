#pragma once

// pt2onnx compiles saved PyTorch models to ONNX. No function here throws, aborts or prints, and any of them may run
// in several threads at once.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pt2onnx/custom.h"

namespace pt2onnx {

/// Each has the meaning of the command's flag with the same name.
struct ConvertOptions {
  /// Unset, it is the target's, and 20 without a target.
  std::optional<int> opset = {};
  /// `NAME` or `NAME:DTYPE[DIMS]`, such as `image:float32[batch,3,224,224]`, for each of the flattened inputs.
  std::vector<std::string> inputs = {};
  std::vector<std::string> output_names = {};
  /// The path of a `torch.save` of the argument tuple.
  std::string example_inputs = {};
  std::string method = "forward";
  /// Unset, state that reaches a result is an input and an output. True is `--state-as-io`, and false `--drop-state`.
  std::optional<bool> state_as_io = {};

  bool external_data = false;
  bool keep_initializers_as_inputs = false;
  bool no_params = false;
  std::map<std::string, std::string> metadata = {};

  /// `float16`, or empty to keep the model's own.
  std::string dtype = {};
  bool keep_io_dtypes = false;

  bool no_fold = false;
  bool no_optimize = false;
  bool spec_only = false;
  bool caffe2_int8 = false;
  std::vector<std::string> avoid = {};

  /// Of two lowerings for one operator and opset the later wins, and these win over the flags' below.
  std::vector<custom::Lowering> lowerings = {};
  std::vector<std::string> lowering_files = {};     // `--lowerings`
  std::vector<std::string> operator_mappings = {};  // `--map-op`
  std::map<std::string, int> custom_opsets = {};    // By domain. The default is 1.
  custom::AtenFallback aten_fallback = custom::AtenFallback::kNever;

  /// Called in the caller's thread as the files are written.
  std::function<void(int64_t written_bytes, int64_t total_bytes)> progress = {};

  bool no_checks = false;
  std::string dump = {};  // A folder.

  /// A name that `pt2onnx targets` lists, or the path of a profile. Empty, the file is portable.
  std::string target = {};

  /// `int8`, `int8-weights` or `int4-weights`, or empty to keep floats.
  std::string quantize = {};
  /// `types` or `modules`.
  std::string node_names = "types";
  /// Paths of modules, as `named_modules()` gives them.
  std::vector<std::string> start_at = {};
  std::vector<std::string> stop_after = {};
};

/// What a conversion or an inspection found. After a failure it holds what was known by then.
struct Report {
  /// The values are the command's exit statuses.
  enum class Status : uint8_t { kOk = 0, kUnconvertible = 1, kBadInput = 2, kInternalError = 3 };

  struct Diagnostic {
    bool is_warning = false;
    std::string code = {};  // A stable name, such as `unsupported-operator`.
    std::string message = {};
    std::string help = {};
    int64_t count = 1;
    // Where in the model it first arose. Any part may be missing.
    std::string file = {};
    int line = 0;
    std::string module_path = {};
    std::string operator_name = {};
  };
  struct Tensor {
    std::string name;
    std::string dtype;                    // PyTorch's name for it.
    std::vector<std::string> shape = {};  // Numbers, and the names of dynamic axes.
    bool is_sequence = false;
  };
  struct Operator {
    std::string name;
    int64_t count = 0;
    bool is_supported = true;
  };
  struct File {
    std::string path;
    int64_t bytes = 0;
  };
  /// A condition that the model tests when it runs, and the line that assumed it, if that is known.
  struct Check {
    std::string condition;
    std::string file = {};
    int line = 0;
  };

  struct Target {
    std::string name;
    bool converts = false;
    std::string reason = {};  // The first error, if it does not.
  };

  bool ok() const { return status == Status::kOk; }

  Status status = Status::kOk;
  std::vector<Diagnostic> diagnostics = {};

  std::string format = {};               // `pt2` or `torchscript`.
  std::string torch_version = {};        // If the file says.
  std::vector<Operator> operators = {};  // PyTorch's.
  std::vector<Tensor> inputs = {};
  std::vector<Tensor> outputs = {};
  /// From `convert`, the initializers that were written. From `inspect`, the model's own tensors.
  int64_t weight_count = 0;
  int64_t weight_bytes = 0;
  std::vector<Tensor> weights = {};  // Only from `inspect`.

  int opset = 0;
  int ir_version = 0;
  /// The oldest opset at which the model converts: from `inspect`, and from `convert` if its opset was too old.
  std::optional<int> oldest_opset = {};
  std::map<std::string, int64_t> nodes = {};  // How many there are of each ONNX operator.
  std::vector<File> files = {};
  std::vector<Check> checks = {};
  std::vector<Target> targets = {};  // Only from `inspect`: the built-in ones, each at its own opset.
};

#pragma GCC visibility push(default)

/// Converts a `.pt2` or TorchScript file. Large weights go to `output_path` + ".data". A conversion that fails
/// leaves existing files untouched.
Report convert(const std::string& model_path, const std::string& output_path, const ConvertOptions& options = {});

/// Does all that `convert` does but write, and finds the oldest opset and the targets that work.
Report inspect(const std::string& model_path, const ConvertOptions& options = {});

/// As the command prints them. Names from the model cannot act on a terminal.
std::string to_text(const Report::Diagnostic& diagnostic);
std::string to_json(const Report& report);

const char* version();

#pragma GCC visibility pop

}  // namespace pt2onnx
