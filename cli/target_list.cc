#include "target_list.h"

#include <fmt/format.h>

#include <algorithm>

#include "onnx/schemas.h"
#include "support/json_writer.h"
#include "target/profile.h"

namespace pt2onnx::cli {

std::string targets_as_text() {
  constexpr std::string_view kRow = "{:<13}{:<14}{:<15}{:<9}{:<8}{}\n";
  std::string text = fmt::format(fmt::runtime(kRow), "TARGET", "FOR", "OPSET", "SIZES", "CHECKS", "EVIDENCE");
  for (const std::string& name : target_names()) {
    const Profile profile = built_in_profile(name);
    const std::string opsets = fmt::format("{} ({} to {})", profile.opset, profile.oldest_opset,
                                           std::min(profile.newest_opset, onnx_format::newest_opset()));
    text += fmt::format(fmt::runtime(kRow), name, profile.name, opsets,
                        profile.shapes == ShapeSupport::kFixed ? "fixed" : "dynamic",
                        profile.enforces_checks ? "yes" : "no", profile.evidence);
  }
  return text;
}

std::string targets_as_json() {
  JsonWriter json;
  json.begin_object();
  json.key("targets").begin_array();
  for (const std::string& name : target_names()) {
    const Profile profile = built_in_profile(name);
    json.begin_object();
    json.key("name").string(name);
    json.key("runtime").string(profile.name);
    json.key("opset").integer(profile.opset);
    json.key("oldest_opset").integer(profile.oldest_opset);
    json.key("newest_opset").integer(std::min(profile.newest_opset, onnx_format::newest_opset()));
    json.key("dynamic_sizes").boolean(profile.shapes != ShapeSupport::kFixed);
    json.key("checks").boolean(profile.enforces_checks);
    json.key("evidence").string(profile.evidence);
    json.end_object();
  }
  json.end_array();
  json.end_object();
  return json.text();
}

}  // namespace pt2onnx::cli
