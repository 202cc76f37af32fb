#include "support/staged_file.h"

#include <random>
#include <system_error>
#include <utility>

#include "support/error.h"
#include "support/paths.h"
#include "support/system.h"

namespace pt2onnx::inline support {
namespace {

std::filesystem::path folder_of(const std::string& file) {
  const std::filesystem::path path = as_path(file);
  return path.has_parent_path() ? path.parent_path() : ".";
}

// A process's number would not do, since containers and machines share folders.
std::string hidden_name_beside(const std::string& path) {
  std::random_device random;
  return (folder_of(path) / fmt::format(".pt2onnx-{:08x}{:08x}", random(), random())).string();
}

}  // namespace

StagedFile::StagedFile(std::string path, int64_t size) : path_(std::move(path)), size_(size) {
  if (!is_stream(path_)) {
    target_ = follow_links(path_);
    prepare({target_});
    return;
  }
  state_ = State::kDirect;
  reporting([&] { file_ = File::open_to_overwrite(path_); });
  if (!file_.is_terminal()) return;
  throw Error(kBadFile, "cannot write `{}`: it is a terminal", path_).help("redirect it to a file or a pipe");
}

StagedFile::StagedFile(std::string path, int64_t size, const StagedFile& owner)
    : path_(std::move(path)), target_(path_), size_(size) {
  prepare({owner.target_, target_});
}

StagedFile::~StagedFile() { discard(); }

void StagedFile::prepare(const std::vector<std::string>& models) {
  try {
    reporting([&] {
      require_writable(target_);
      const std::string name = hidden_name_beside(target_);
      file_ = File::create(name);
      stage_ = name;
      file_.take_permissions(models);
      file_.reserve(size_);
    });
  } catch (...) {
    discard();
    throw;
  }
}

void StagedFile::write(int64_t offset, std::span<const std::byte> bytes) {
  if (state_ == State::kDirect && !bytes.empty() && offset + std::ssize(bytes) == size_) {
    last_byte_ = bytes.back();
    bytes = bytes.first(bytes.size() - 1);
  }
  write_all(offset, bytes);
}

void StagedFile::write_all(int64_t offset, std::span<const std::byte> bytes) {
  reporting([&] {
    while (!bytes.empty()) {
      const size_t written = takes_any_order() ? file_.write_at(offset, bytes) : file_.write(bytes);
      bytes = bytes.subspan(written);
      offset += static_cast<int64_t>(written);
    }
  });
}

void StagedFile::commit(const std::vector<StagedFile*>& files) {
  for (StagedFile* file : files) {
    if (file->last_byte_) file->write_all(file->size_ - 1, {&*file->last_byte_, 1});  // It may wait for the reader.
  }
  const bool takes_steps = files.size() > 1 || is_held_open(files.front()->target_);
  std::optional<FolderTurn> turn;
  if (takes_steps) turn.emplace(folder_of(files.front()->target_).string());
  holding_signals([&] {
    try {
      for (StagedFile* file : files) file->reporting([&] { file->finish_stage(); });
      for (StagedFile* file : files) file->reporting([&] { file->put_in_place(takes_steps); });
    } catch (...) {
      for (StagedFile* file : files) file->take_back();
      throw;
    }
    turn.reset();
    for (StagedFile* file : files) file->discard();
  });
}

void StagedFile::finish_stage() {
  if (state_ == State::kStaged) file_.keep(stage_);
  file_.close();
}

// Keeping the earlier file lets this be undone, and leaves the slow work of freeing it until every new one is in place.
void StagedFile::put_in_place(bool has_turn) {
  if (state_ != State::kStaged) return;
  if (has_turn && is_held_open(target_)) return copy_into_target();
  if (swap_files(stage_, target_)) {
    earlier_ = stage_;
  } else {
    const std::string aside = hidden_name_beside(target_);
    if (has_turn && set_aside(target_, aside)) earlier_ = aside;
    rename_file(stage_, target_);
  }
  state_ = State::kRenamed;
  stage_.clear();
}

void StagedFile::copy_into_target() {
  std::error_code ignored;
  std::filesystem::permissions(as_path(stage_), std::filesystem::perms::owner_read, std::filesystem::perm_options::add,
                               ignored);
  const File source = File::open_to_read(stage_);
  file_ = File::open_to_overwrite(target_);
  state_ = State::kCopied;
  std::vector<std::byte> block(size_t{1} << 20);
  for (int64_t offset = 0; offset < size_;) {
    const size_t count = source.read(block);
    if (count == 0) throw std::system_error(std::make_error_code(std::errc::io_error));
    write_all(offset, std::span(block).first(count));
    offset += static_cast<int64_t>(count);
  }
  file_.close();
}

void StagedFile::take_back() {
  file_ = {};
  try {
    if (state_ == State::kCopied) File::open_to_overwrite(target_);
    if (state_ == State::kRenamed && earlier_.empty()) remove_file(target_);
    if (!earlier_.empty()) rename_file(earlier_, target_);
  } catch (const std::system_error&) {
    earlier_.clear();  // Under its hidden name it is at least not lost.
  }
  discard();
}

void StagedFile::discard() {
  file_ = {};
  if (!stage_.empty()) remove_file(std::exchange(stage_, {}));
  if (!earlier_.empty()) remove_file(std::exchange(earlier_, {}));
}

void StagedFile::reporting(FunctionRef<void()> work) const {
  try {
    work();
  } catch (const std::system_error& error) {
    throw Error(kBadFile, "cannot write `{}`: {}", path_, error.code().message());
  }
}

}  // namespace pt2onnx::inline support
