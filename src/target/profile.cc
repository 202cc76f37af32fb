#include "target/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/mapped_file.h"
#include "support/nearest.h"
#include "support/paths.h"
#include "target/onnxruntime_gaps.txt.h"
#include "target/opencv4_gaps.txt.h"
#include "target/opencv_gaps.txt.h"
#include "target/openvino_gaps.txt.h"
#include "target/profile_file.h"
#include "target/profiles/default.json.h"
#include "target/profiles/onnxruntime.json.h"
#include "target/profiles/opencv.json.h"
#include "target/profiles/opencv4.json.h"
#include "target/profiles/openvino.json.h"
#include "target/profiles/qnn.json.h"
#include "target/profiles/rknn.json.h"
#include "target/profiles/tensorrt.json.h"
#include "target/tensorrt_gaps.txt.h"

namespace pt2onnx::inline target {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view text;
  std::string_view kernel_gaps = {};
};

constexpr BuiltIn kBuiltIns[] = {
    {"default", embedded::kDefault, embedded::kOnnxruntimeGaps},
    {"onnxruntime", embedded::kOnnxruntime},
    {"tensorrt", embedded::kTensorrt, embedded::kTensorrtGaps},
    {"openvino", embedded::kOpenvino, embedded::kOpenvinoGaps},
    {"opencv", embedded::kOpencv, embedded::kOpencvGaps},
    {"opencv4", embedded::kOpencv4, embedded::kOpencv4Gaps},
    {"rknn", embedded::kRknn},
    {"qnn", embedded::kQnn},
};

const BuiltIn* find_built_in(std::string_view name) {
  const auto same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
  for (const BuiltIn& known : kBuiltIns) {
    if (std::equal(name.begin(), name.end(), known.name.begin(), known.name.end(), same_letter)) return &known;
  }
  return nullptr;
}

[[noreturn]] void throw_unknown_target(const std::string& name) {
  throw Error(kBadArgument, "there is no target `{}`", name)
      .help("the nearest are {}; `pt2onnx targets` lists them all", nearest_names(name, target_names()));
}

}  // namespace

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const BuiltIn& known : std::span(kBuiltIns).subspan(1)) names.emplace_back(known.name);
  return names;
}

Profile built_in_profile(const std::string& name) {
  const BuiltIn* known = find_built_in(name);
  if (known == nullptr) throw_unknown_target(name);
  Profile profile = read_profile(known->text, std::string(known->name));
  if (!known->kernel_gaps.empty()) profile.kernel_gaps.push_back(known->kernel_gaps);
  profile.is_chosen = known != kBuiltIns;
  return profile;
}

Profile default_profile() { return built_in_profile("default"); }

Profile find_profile(const std::string& name_or_path) {
  if (find_built_in(name_or_path) != nullptr) return built_in_profile(name_or_path);
  std::error_code ignored;
  const bool is_path =
      name_or_path.find_first_of("./") != std::string::npos || std::filesystem::exists(as_path(name_or_path), ignored);
  if (!is_path) throw_unknown_target(name_or_path);
  const MappedFile file(name_or_path);
  return read_profile({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()}, name_or_path);
}

}  // namespace pt2onnx::inline target
