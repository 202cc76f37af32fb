#include "compile/save.h"

#include <atomic>
#include <deque>
#include <filesystem>
#include <future>
#include <mutex>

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

// Two threads take parts in turn, so that one transposes or folds weights while the other is in the kernel. More would
// add to the memory and not to the speed, since writes to one file exclude each other. Only the caller's shows
// progress.
void fill(StagedFile& file, const FileContents& contents, std::atomic<int64_t>& written,
          FunctionRef<void()> show_progress) {
  const std::vector<FileContents::Part> parts = contents.parts();
  std::atomic<size_t> next = 0;
  std::mutex turn;  // Waiting here sleeps, where waiting in the kernel would spin.
  const auto write_part = [&](const FileContents::Part& part, bool is_caller) {
    int64_t offset = part.offset;
    contents.write(part, [&](std::span<const std::byte> bytes) {
      std::unique_lock lock(turn);
      file.write(offset, bytes);
      lock.unlock();
      offset += std::ssize(bytes);
      written += std::ssize(bytes);
      if (is_caller) show_progress();
    });
  };
  const auto work = [&](bool is_caller) {
    try {
      for (size_t i = next++; i < parts.size(); i = next++) write_part(parts[i], is_caller);
    } catch (...) {
      next = parts.size();
      throw;
    }
  };
  std::future<void> helper;
  if (parts.size() > 1 && file.takes_any_order()) helper = std::async(work, false);
  work(true);
  if (helper.valid()) helper.get();
  show_progress();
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

  std::atomic<int64_t> written = 0;
  const auto show_progress = [&] {
    if (options.progress) options.progress(written, total);
  };
  for (size_t i = 0; i < files.size(); ++i) fill(stages[i], files[i].contents, written, show_progress);
  last_check();
  check.get();
  StagedFile::commit(staged);
  return saved;
}

}  // namespace pt2onnx
