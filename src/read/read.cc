#include "read/read.h"

#include "read/archive.h"
#include "read/identify.h"
#include "read/pickle.h"
#include "read/pt2/package.h"
#include "read/script/module.h"
#include "support/paths.h"

namespace pt2onnx::read {
namespace {

std::shared_ptr<const Archive> open_model(const std::string& path) {
  std::error_code ignored;  // Mapping the file reports it.
  if (std::filesystem::is_directory(as_path(path), ignored)) reject_folder();
  const std::shared_ptr<const Storage> file = map_whole_file(path);
  if (!Archive::starts_like_zip(as_text(file->bytes()))) reject_non_zip(as_text(file->bytes()));
  return std::make_shared<const Archive>(file);
}

Program read_program(const std::shared_ptr<const Archive>& archive) {
  if (is_pt2_package(*archive)) return read_pt2_package(*archive);
  if (is_script_module(*archive)) return read_script_module(archive);
  reject_archive(*archive);
}

/// Points errors at the file that they are about.
template <typename Read>
auto reading(const std::string& path, Read read) {
  try {
    return read();
  } catch (Error& error) {
    throw std::move(error).at({.file = path});
  }
}

}  // namespace

ModelFile::ModelFile(const std::string& path)
    : path_(path),
      archive_(reading(path, [&] { return open_model(path); })),
      program_(reading(path, [&] { return read_program(archive_); })) {
  archive_->release();
}

void ModelFile::verify_weights() const {
  reading(path_, [&] { archive_->verify(); });
}

void ModelFile::require_unchanged() const { archive_->require_unchanged(); }

DataPtr read_saved_data(const std::string& path) {
  return reading(path, [&] {
    const std::shared_ptr<const Storage> file = map_whole_file(path);
    if (Archive::starts_like_zip(as_text(file->bytes()))) {
      const Archive archive(file);
      if (archive.contains("data.pkl") && !archive.contains("constants.pkl")) {
        archive.verify();
        return read_pickle(archive, "data");
      }
    }
    throw Error(kBadFile, "this is not a file from `torch.save`")
        .help("save the tuple of arguments:\n  torch.save((x, y), \"inputs.pt\")");
  });
}

}  // namespace pt2onnx::read
