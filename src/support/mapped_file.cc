#include "support/mapped_file.h"

#include <system_error>

#include "support/error.h"

namespace pt2onnx::inline support {
namespace {

constexpr size_t kRegionSize = 2 << 20;  // The most that one page fault maps.
constexpr size_t kMostSpentRegions = 12;

void reporting_reads(const std::string& path, FunctionRef<void()> work) {
  try {
    work();
  } catch (const std::system_error& error) {
    throw Error(kBadFile, "cannot read `{}`: {}", path, error.code().message());
  }
}

void require_regular(File::Status::Kind kind, const std::string& path) {
  if (kind == File::Status::Kind::kFolder) {
    throw Error(kBadFile, "`{}` is a folder", path)
        .help(
            "give the one file that torch.export.save or torch.jit.save wrote:\n"
            "  torch.export.save(torch.export.export(model.eval(), example_args), \"model.pt2\")");
  }
  if (kind != File::Status::Kind::kRegular) {
    throw Error(kBadFile, "`{}` is not a regular file", path).help("save a pipe's contents to a file first");
  }
}

}  // namespace

MappedFile::MappedFile(const std::string& path) : path_(path) {
  reporting_reads(path, [&] {
    file_ = File::open_to_read(path);
    const File::Status status = file_.status();
    require_regular(status.kind, path);
    changed_at_ = status.changed_at;
    mapping_.emplace(file_, static_cast<size_t>(status.size));
  });
  is_spent_ = std::vector<std::atomic<bool>>(bytes().size() / kRegionSize + 1);
}

void MappedFile::require_unchanged() const {
  File::Status status{};
  reporting_reads(path_, [&] { status = file_.status(); });
  if (!mapping_->was_cut_short() && status.size == std::ssize(bytes()) && status.changed_at == changed_at_) return;
  throw Error(kBadFile, "`{}` changed while it was being read", path_).help("convert it again once it is saved");
}

// A page fault also maps pages around the one asked for, so releasing just the parts would leave their surroundings
// behind. Instead all is dropped whenever enough may have gathered; what is still in use is mapped again.
void MappedFile::release(std::span<const std::byte> part) const {
  if (part.empty()) return;
  const auto first = static_cast<size_t>(part.data() - bytes().data());
  for (size_t region = first / kRegionSize; region * kRegionSize < first + part.size(); ++region) {
    if (!is_spent_[region].exchange(true)) ++spent_count_;
  }
  if (spent_count_ >= kMostSpentRegions) release_all();
}

void MappedFile::release_all() const {
  spent_count_ = 0;
  for (std::atomic<bool>& is_spent : is_spent_) is_spent.store(false, std::memory_order_relaxed);
  mapping_->evict();
}

}  // namespace pt2onnx::inline support
