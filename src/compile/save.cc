#include "compile/save.h"

#include <deque>
#include <filesystem>
#include <future>

#include "support/printable.h"
#include "support/system.h"

namespace pt2onnx {
namespace {

struct PlannedFile {
  std::string path;
  FileContents contents;
};

// The data comes first, so that a model never appears before its weights.
std::vector<PlannedFile> plan(const OnnxModel& model, const std::string& path, bool external_data) {
  std::vector<PlannedFile> files;
  if (std::optional<FileContents> whole = external_data ? std::nullopt : model.as_one_file()) {
    files.push_back({path, std::move(*whole)});
    return files;
  }
  const std::string location = std::filesystem::path(data_path(path)).filename().string();
  if (valid_utf8(location) != location) {
    throw Error(kBadArgument, "a model cannot refer to `{}`, whose name is not UTF-8", location);
  }
  OnnxModel::WithExternalData parts = model.with_external_data(location);
  if (parts.data.size() > 0) files.push_back({data_path(path), std::move(parts.data)});
  files.push_back({path, std::move(parts.model)});
  return files;
}

}  // namespace

std::vector<Report::File> save(OnnxModel& model, const std::string& path, const ConvertOptions& options,
                               FunctionRef<void()> last_check) {
  std::future<void> check = std::async([&] { model.check(); });
  const std::vector<PlannedFile> files = plan(model, path, options.external_data);

  std::deque<StagedFile> stages;
  std::vector<StagedFile*> staged;
  std::vector<Report::File> saved;
  int64_t total = 0;
  for (const PlannedFile& file : files) {
    staged.push_back(&stages.emplace_back(file.path, file.contents.size()));
    saved.insert(saved.begin(), {file.path, file.contents.size()});
    total += file.contents.size();
  }

  int64_t written = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    files[i].contents.write([&](std::span<const std::byte> bytes) {
      stages[i].write(bytes);
      written += std::ssize(bytes);
      if (options.progress) options.progress(written, total);
    });
  }
  last_check();
  check.get();
  StagedFile::commit(staged);
  return saved;
}

}  // namespace pt2onnx
