#include "compile/save.h"

#include <atomic>
#include <future>
#include <mutex>

#include "compile/report.h"
#include "support/contained.h"
#include "support/paths.h"
#include "support/printable.h"
#include "support/staged_file.h"
#include "support/system.h"

namespace pt2onnx {
namespace {

namespace fs = std::filesystem;

constexpr Code kStaleData{"stale-data"};

/// A model names its data by a relative path, so the data lies beside the file itself and not beside a link to it.
std::string data_path(const std::string& path, std::string_view suffix) { return follow_links(path).append(suffix); }

/// What the model calls its data. Throws unless every way to the model then leads to that data.
std::string data_location(const std::string& path, std::string_view suffix) {
  if (is_stream(path)) {
    throw Error(kBadArgument, "the weights need a file of their own, which cannot lie beside the stream `{}`", path)
        .help("write to a file: external data was asked for, or the model is past 2 GB");
  }
  const fs::path data = as_path(data_path(path, suffix));
  const std::string location = data.filename().string();
  if (valid_utf8(location) != location) {
    throw Error(kBadArgument, "a model cannot refer to `{}`, whose name is not UTF-8", location);
  }
  const auto is_data = [&](const std::string& text) {
    const fs::path other = as_path(text);
    return other.filename() == data.filename() &&
           is_same_file((other.parent_path() / ".").string(), (data.parent_path() / ".").string());
  };
  const std::string sought = as_path(path).replace_filename(data.filename()).string();
  if (follow_links(path) == path || is_data(sought) || is_data(follow_links(sought))) return location;
  throw Error(kBadArgument, "`{}` is a link into another folder, so a runtime that opens it would miss `{}`", path,
              location)
      .help("write to `{}` itself, or link its folder instead", follow_links(path));
}

struct Plan {
  onnx_format::FileContents model;
  onnx_format::FileContents data = {};
};

Plan plan_files(const onnx_format::OnnxModel& model, const std::string& path, bool external_data,
                std::string_view suffix) {
  if (std::optional<onnx_format::FileContents> whole = external_data ? std::nullopt : model.as_one_file())
    return {std::move(*whole)};
  onnx_format::OnnxModel::WithExternalData parts = model.with_external_data(data_location(path, suffix));
  return {std::move(parts.model), std::move(parts.data)};
}

// It stays, since a copy of the earlier model may need it.
void mention_stale_data(const std::string& path, const std::string& data, Report& report) {
  if (std::error_code error; is_stream(path) || !fs::exists(as_path(data), error)) return;
  warn(Error(kStaleData, "`{}` is left from an earlier model, and this one does not use it", data)
           .help("delete it, unless a copy of that model needs it"),
       report);
}

// Two threads take parts in turn, so that one transposes or folds weights while the other is in the kernel. More would
// add to the memory and not to the speed, since writes to one file exclude each other. Only the caller's shows
// progress.
void fill(StagedFile& file, const onnx_format::FileContents& contents, std::atomic<int64_t>& written,
          FunctionRef<void()> show_progress) {
  const std::vector<onnx_format::FileContents::Part> parts = contents.parts();
  std::atomic<size_t> next = 0;
  std::mutex turn;  // Waiting here sleeps, where waiting in the kernel would spin.
  const auto write_part = [&](const onnx_format::FileContents::Part& part, bool is_caller) {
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
      for (size_t i = next++; i < parts.size(); i = next++) {
        contained([&] { write_part(parts[i], is_caller); });
      }
    } catch (...) {
      next = parts.size();
      throw;
    }
  };
  std::future<void> helper;
  if (parts.size() > 1 && file.takes_any_order()) helper = std::async(work, false);
  work(true);
  if (helper.valid()) helper.get();
}

}  // namespace

std::vector<std::string> files_read(const ConvertOptions& options) {
  std::vector<std::string> paths = options.lowering_files;
  paths.push_back(options.example_inputs);
  paths.push_back(options.target);
  return paths;
}

void protect_inputs(const std::vector<std::string>& inputs, const std::string& path) {
  for (const std::string& input : inputs) {
    for (const std::string& written : {path, data_path(path, kDataSuffix)}) {
      if (!is_same_file(input, written)) continue;
      throw Error(kBadArgument, "writing `{}` would destroy the input `{}`", written, input)
          .help("choose another name for the output");
    }
  }
}

void save(onnx_format::OnnxModel& model, const std::string& path, const ConvertOptions& options,
          FunctionRef<void()> last_check, Report& report, std::string_view data_suffix) {
  std::future<void> check = std::async([&] { contained([&] { model.check(); }); });
  Plan plan;
  contained([&] { plan = plan_files(model, path, options.external_data, data_suffix); });
  StagedFile model_file(path, plan.model.size());
  std::optional<StagedFile> data_file;
  if (plan.data.size() > 0) data_file.emplace(data_path(path, data_suffix), plan.data.size(), model_file);

  std::atomic<int64_t> written = 0;
  const auto show_progress = [&] {
    if (options.progress) contained([&] { options.progress(written, plan.model.size() + plan.data.size()); });
  };
  if (data_file) fill(*data_file, plan.data, written, show_progress);
  fill(model_file, plan.model, written, show_progress);
  last_check();
  check.get();
  show_progress();
  // The data comes first, so that a model never appears before its weights.
  StagedFile::commit(data_file ? std::vector{&*data_file, &model_file} : std::vector{&model_file});

  report.files = {{path, plan.model.size()}};
  if (!data_file) return mention_stale_data(path, data_path(path, data_suffix), report);
  report.files.push_back({data_path(path, data_suffix), plan.data.size()});
}

}  // namespace pt2onnx
