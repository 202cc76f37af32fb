#include "hooks/resolve.h"

#include "hooks/single_node.h"
#include "hooks/text_functions.h"
#include "support/mapped_file.h"

namespace pt2onnx::hooks {
namespace {

void add_file(const std::string& path, CustomOptions& custom, std::map<std::string, int>& domain_versions) {
  try {
    const MappedFile file(path);
    const std::string text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
    for (onnx_format::OnnxFunction& function : onnx_format::parse_onnx_functions(text)) {
      domain_versions.insert(function.opsets.begin(), function.opsets.end());
      custom.lowerings.push_back(lowering_from(std::move(function)));
    }
  } catch (Error& error) {
    throw std::move(error).at({.file = path});
  }
}

}  // namespace

CustomOptions resolve_custom(const ConvertOptions& options, std::map<std::string, int>& domain_versions) {
  domain_versions = options.custom_opsets;
  for (const auto& [domain, version] : domain_versions) {
    if (domain.empty() || version < 1) throw Error(kBadArgument, "`{}` at {} is not a custom opset", domain, version);
  }
  CustomOptions custom{.aten_fallback = options.aten_fallback};
  for (const std::string& path : options.lowering_files) add_file(path, custom, domain_versions);
  for (const std::string& text : options.operator_mappings) custom.lowerings.push_back(parse_operator_mapping(text));
  custom.lowerings.insert(custom.lowerings.end(), options.lowerings.begin(), options.lowerings.end());
  for (const custom::Lowering& lowering : custom.lowerings) {
    if (lowering.name.find("::") == std::string::npos || !lowering.lower) {
      throw Error(kBadArgument, "`{}` needs a name such as `mylib::op`, and a function, to be a lowering",
                  lowering.name);
    }
  }
  return custom;
}

}  // namespace pt2onnx::hooks
