#include "read/archive.h"

#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <new>

#include "read/limits.h"
#include "read/zip_directory.h"
#include "support/mapped_file.h"

namespace pt2onnx::read {

/// Stored bytes are viewed where they lie. Compressed ones are inflated when first needed, and kept.
class ZipEntry final : public Storage {
 public:
  ZipEntry(std::shared_ptr<const Storage> zip, ZipRecord record) : zip_(std::move(zip)), record_(std::move(record)) {}

  std::string_view name() const { return record_.name; }
  int64_t size() const override { return static_cast<int64_t>(record_.size); }
  const MappedFile* file() const override { return record_.is_deflated ? nullptr : zip_->file(); }
  void release(std::span<const std::byte> part) const override {
    if (!record_.is_deflated) zip_->release(part);
  }

  std::span<const std::byte> bytes() const override {
    if (!record_.is_deflated) return packed();
    const std::lock_guard lock(mutex_);
    if (!inflated_) inflated_ = inflate();
    return {inflated_.get(), record_.size};
  }

  void verify() const {
    if (record_.is_deflated || record_.checksum == 0 || is_verified_) return;
    constexpr size_t kBlock = size_t{4} << 20;
    uint32_t checksum = 0;
    for (std::span<const std::byte> rest = packed(); !rest.empty();) {
      const auto block = rest.first(std::min(kBlock, rest.size()));
      checksum = libdeflate_crc32(checksum, block.data(), block.size());
      zip_->release(block);
      rest = rest.subspan(block.size());
    }
    compare(checksum);
    is_verified_ = true;
  }

 private:
  std::span<const std::byte> packed() const { return zip_->bytes().subspan(record_.offset, record_.packed_size); }

  // PyTorch writes 0 when it is told to skip checksums.
  void compare(uint32_t checksum) const {
    if (record_.checksum != 0 && checksum != record_.checksum) damaged("`{}` fails its checksum", record_.name);
  }

  std::unique_ptr<std::byte[]> inflate() const {
    const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!decompressor) throw std::bad_alloc();
    auto out = std::make_unique_for_overwrite<std::byte[]>(record_.size);
    const auto in = packed();
    if (libdeflate_deflate_decompress(decompressor.get(), in.data(), in.size(), out.get(), record_.size, nullptr) !=
        LIBDEFLATE_SUCCESS) {
      damaged("`{}` cannot be decompressed", record_.name);
    }
    zip_->release(in);
    compare(libdeflate_crc32(0, out.get(), record_.size));
    return out;
  }

  std::shared_ptr<const Storage> zip_;
  ZipRecord record_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<std::byte[]> inflated_;
  mutable std::atomic<bool> is_verified_ = false;
};

namespace {

class WholeFile final : public Storage {
 public:
  explicit WholeFile(const std::string& path) : file_(path) {}

  int64_t size() const override { return std::ssize(file_.bytes()); }
  std::span<const std::byte> bytes() const override { return file_.bytes(); }
  void release(std::span<const std::byte> part) const override { file_.release(part); }
  const MappedFile* file() const override { return &file_; }

 private:
  MappedFile file_;
};

/// The outermost folder with an entry that only the top of a PyTorch archive has.
std::string content_folder(const std::vector<ZipRecord>& records) {
  constexpr std::array<std::string_view, 4> kMarkers = {"archive_format", "serialized_exported_program.json",
                                                        "data.pkl", "model.json"};
  std::optional<std::string_view> best;
  for (const ZipRecord& record : records) {
    const std::string_view name = record.name;
    const size_t base = name.rfind('/') + 1;
    if (std::find(kMarkers.begin(), kMarkers.end(), name.substr(base)) == kMarkers.end()) continue;
    if (!best || base < best->size()) best = name.substr(0, base);
  }
  return std::string(best.value_or(""));
}

void check_inflated_size(const std::vector<ZipRecord>& records, const Storage& zip) {
  // A zip inside a compressed entry gets no allowance of its own, or the ratios would multiply.
  const int64_t most = std::max(kInflatedAllowance, zip.size() * (zip.file() ? kInflatedRatio : 1));
  const ReadLimit limit{"decompressed bytes", most};
  int64_t total = 0;
  for (const ZipRecord& record : records) {
    if (record.is_deflated) limit.check(total += static_cast<int64_t>(std::min<uint64_t>(record.size, most + 1)));
  }
}

}  // namespace

std::shared_ptr<const Storage> map_whole_file(const std::string& path) { return std::make_shared<WholeFile>(path); }

Archive::Archive(const std::shared_ptr<const Storage>& zip) : zip_(zip) {
  std::vector<ZipRecord> records = read_zip_directory(*zip);
  check_inflated_size(records, *zip);
  const std::string folder = content_folder(records);
  for (ZipRecord& record : records) {
    if (!record.name.starts_with(folder) || record.name.ends_with('/')) continue;
    const auto entry = std::make_shared<const ZipEntry>(zip, std::move(record));
    const bool is_new = entries_.emplace(entry->name().substr(folder.size()), entry).second;
    if (!is_new) damaged("it has two entries named `{}`", entry->name());
  }
  if (contains("byteorder") && text("byteorder") != "little") {
    throw Error(kBadFile, "the file was saved on a big-endian machine")
        .help("load it in PyTorch on a little-endian machine and save it again");
  }
}

bool Archive::has_folder(std::string_view prefix) const {
  const auto first = entries_.lower_bound(prefix);
  return first != entries_.end() && first->first.starts_with(prefix);
}

const std::shared_ptr<const ZipEntry>& Archive::entry(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) damaged("its entry `{}` is missing", name);
  return found->second;
}

std::shared_ptr<const Storage> Archive::storage(std::string_view name) const { return entry(name); }

std::string_view Archive::text(std::string_view name) const {
  const ZipEntry& found = *entry(name);
  found.verify();
  return as_text(found.bytes());
}

void Archive::verify() const {
  for (const auto& named : entries_) named.second->verify();
  release();
}

void Archive::require_unchanged() const {
  if (const MappedFile* file = zip_->file()) file->require_unchanged();
}

void Archive::release() const {
  if (const MappedFile* file = zip_->file()) file->release_all();
}

}  // namespace pt2onnx::read
