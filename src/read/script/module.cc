#include "read/script/module.h"

#include <algorithm>

#include "read/archive.h"
#include "read/limits.h"
#include "read/pickle.h"
#include "read/saved_data.h"
#include "read/script/code_sources.h"
#include "read/script/parser.h"
#include "read/whole_number.h"

namespace pt2onnx::read {
namespace {

constexpr int64_t kNewestVersion = 10;

int64_t format_version(const Archive& archive) {
  const std::string_view text = archive.text(archive.contains(".data/version") ? ".data/version" : "version");
  const auto version = parse_whole<int64_t>(text.substr(0, text.find_first_of(" \r\n")));
  if (!version) damaged("its version is not a number");
  if (*version <= kNewestVersion) return *version;
  throw Error(kBadFile, "the file has TorchScript version {}, newer than the {} that this pt2onnx knows", *version,
              kNewestVersion)
      .help("upgrade pt2onnx");
}

std::vector<CodeFile> code_files(const Archive& archive) {
  constexpr std::string_view kFolder = "code/";
  constexpr std::string_view kExtension = ".py";
  std::vector<CodeFile> files;
  int64_t position = 0;
  for (const auto& entry : archive.entries()) {
    const std::string_view name = entry.first;
    if (!name.starts_with("code/__torch__") || !name.ends_with(kExtension)) continue;
    std::string package(name.substr(kFolder.size(), name.size() - kFolder.size() - kExtension.size()));
    if (package.find('.') != std::string::npos) continue;  // Litter from a zip tool, such as `._a.py`.
    std::replace(package.begin(), package.end(), '/', '.');
    const int64_t end = position + archive.storage(name)->size() + 1;
    kCodeBytes.check(end);
    files.push_back({name, std::move(package), archive.text(name), static_cast<int32_t>(position)});
    position = end;
  }
  return files;
}

/// Their storages are empty, whatever the pickle says.
DataPtr traced_inputs(const Archive& archive) {
  if (!archive.contains("traced_inputs.pkl")) return nullptr;
  return read_pickle(archive.text("traced_inputs.pkl"),
                     [](const std::string& /*key*/) { return std::shared_ptr<const Storage>(); });
}

}  // namespace

bool is_script_module(const Archive& archive) {
  return archive.contains("data.pkl") && archive.contains("constants.pkl") && archive.has_folder("code/");
}

Program read_script_module(const std::shared_ptr<const Archive>& archive) {
  ScriptModule module{.version = format_version(*archive)};
  CodeContext context{.constants = items_of(read_pickle(*archive, "constants"))};
  std::vector<CodeFile> files = code_files(*archive);
  for (const CodeFile& file : files) declare_enums(file, context);
  for (const CodeFile& file : files) parse_code(file, context, module);
  module.root = read_pickle(*archive, "data");
  if (module.root->kind != Data::Kind::kObject || !module.classes.contains(module.root->text)) {
    damaged("it has no code for its top module");
  }
  module.traced_inputs = traced_inputs(*archive);
  int64_t text_bytes = archive->storage("data.pkl")->size();
  for (const CodeFile& file : files) text_bytes += std::ssize(file.text);
  return {.script = std::move(module),
          .sources = std::make_shared<const CodeSources>(archive, std::move(files)),
          .text_bytes = text_bytes};
}

}  // namespace pt2onnx::read
