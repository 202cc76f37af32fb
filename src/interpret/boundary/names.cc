#include <algorithm>
#include <cctype>
#include <utility>

#include "interpret/boundary/inputs.h"

namespace pt2onnx::interpret {
namespace {

/// Some inputs are known only by the name in the graph, which torch.export has turned into lower case.
const std::string* own_name_meant(const std::string& given, const std::vector<std::string>& own_names) {
  std::string lower = given;
  std::transform(lower.begin(), lower.end(), lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  auto found = std::find(own_names.begin(), own_names.end(), given);
  if (found == own_names.end()) found = std::find(own_names.begin(), own_names.end(), lower);
  return found != own_names.end() ? &*found : nullptr;
}

[[noreturn]] void throw_without_dtype(const InputSpec& spec) {
  std::string axes;
  for (const InputSpec::Axis& axis : spec.axes) {
    axes += (axes.empty() ? "" : ",") + (axis.name.empty() ? std::to_string(axis.size) : axis.name);
  }
  throw Error(kBadArgument, "the file does not say what dtype the input `{}` has", spec.name)
      .help("give it too, as in --input '{}:float32[{}]'", spec.name, axes);
}

}  // namespace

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

SpecDealer::SpecDealer(const std::vector<InputSpec>& specs, const std::vector<std::string>& own_names)
    : spec_count_(specs.size()) {
  for (const InputSpec& spec : specs) {
    names_.reserve(spec.name);
    const std::string* own_name = spec.is_typed ? own_name_meant(spec.name, own_names) : nullptr;
    if (own_name == nullptr || !named_.emplace(*own_name, spec).second) positional_.push_back(spec);
  }
}

InputSpec SpecDealer::take(const std::string& own_name, std::optional<DType> own_dtype, bool takes_positional) {
  ++input_count_;
  InputSpec spec;
  if (auto named = named_.extract(own_name)) {
    spec = std::move(named.mapped());
  } else if (takes_positional && !positional_.empty()) {
    spec = std::move(positional_.front());
    positional_.pop_front();
  }
  if (spec.name.empty()) spec.name = names_.unique(own_name);
  if (spec.leaves_out_dtype && !own_dtype) throw_without_dtype(spec);
  if (std::exchange(spec.leaves_out_dtype, false)) spec.dtype = own_dtype;
  for (size_t i = 0; i < spec.axes.size(); ++i) {
    if (spec.axes[i].size != InputSpec::Axis::kAnySize) continue;
    spec.axes[i] = {.name = axis_name(spec.name, static_cast<int64_t>(i))};
  }
  return spec;
}

void SpecDealer::finish() const {
  if (!named_.empty()) {
    throw Error(kBadArgument, "`{}` is described, but it does not become an input", named_.begin()->second.name)
        .help("`pt2onnx inspect` lists the model's inputs");
  }
  if (positional_.empty()) return;
  throw Error(kBadArgument, "{} inputs are described, but the model has {}", spec_count_, input_count_)
      .help("`pt2onnx inspect` lists the model's inputs");
}

}  // namespace pt2onnx::interpret
