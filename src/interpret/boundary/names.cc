#include "interpret/boundary/inputs.h"

namespace pt2onnx::interpreter {

std::string axis_name(const std::string& input, int64_t axis) { return fmt::format("{}_dim{}", input, axis); }

void Names::reserve(const std::string& name) {
  if (!name.empty() && !taken_.insert(name).second) {
    throw Error(kBadArgument, "two inputs or outputs are called `{}`", name).help("give each its own name");
  }
}

std::string Names::unique(const std::string& name) {
  std::string candidate = name;
  while (!taken_.insert(candidate).second) candidate = fmt::format("{}_{}", name, ++repeats_[name]);
  return candidate;
}

Names names_of(const std::vector<InputSpec>& specs) {
  Names names;
  for (const InputSpec& spec : specs) names.reserve(spec.name);
  return names;
}

void require_all_used(const std::vector<InputSpec>& specs, size_t used) {
  if (used >= specs.size()) return;
  throw Error(kBadArgument, "{} inputs are described, but the model has {}", specs.size(), used)
      .help("`pt2onnx inspect` lists the model's inputs");
}

}  // namespace pt2onnx::interpreter
