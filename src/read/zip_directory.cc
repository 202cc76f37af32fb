#include "read/zip_directory.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "read/archive.h"
#include "read/limits.h"

namespace pt2onnx::read {
namespace {

/// Presents bytes in memory to minizip as a file.
struct MemoryFile {
  std::span<const std::byte> bytes;
  uint64_t position = 0;

  static MemoryFile& of(void* stream) { return *static_cast<MemoryFile*>(stream); }

  static uLong read(void* /*opaque*/, void* stream, void* out, uLong wanted) {
    MemoryFile& file = of(stream);
    const uint64_t count = std::min<uint64_t>(wanted, file.bytes.size() - file.position);
    if (count > 0) std::memcpy(out, file.bytes.data() + file.position, count);
    file.position += count;
    return count;
  }

  static long seek(void* /*opaque*/, void* stream, ZPOS64_T offset, int origin) {
    MemoryFile& file = of(stream);
    uint64_t base = 0;
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) base = file.position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) base = file.bytes.size();
    if (offset > file.bytes.size() - base) return -1;
    file.position = base + offset;
    return 0;
  }

  zlib_filefunc64_def functions() {
    return {.zopen64_file = [](void* opaque, const void*, int) { return opaque; },
            .zread_file = read,
            .zwrite_file = nullptr,
            .ztell64_file = [](void*, void* stream) -> ZPOS64_T { return of(stream).position; },
            .zseek64_file = seek,
            .zclose_file = [](void*, void*) { return 0; },
            .zerror_file = [](void*, void*) { return 0; },
            .opaque = this};
  }
};

[[noreturn]] void cut_short() {
  throw Error(kBadFile, "the file is incomplete: it starts as a zip archive, but the archive's directory is missing")
      .help("a download or copy probably stopped early; fetch the file again and compare its size");
}

template <typename Integer>
uint64_t field_at(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Integer)) damaged("a zip header lies outside the file");
  Integer value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// An entry's size, packed size and header offset. The minizip of Debian 12 leaves out the parts past 4 GiB on 64-bit
/// systems, so they are taken from the entry's directory record and its zip64 field.
std::array<uint64_t, 3> extents(std::string_view record, std::string_view extra) {
  constexpr uint64_t kZip64Field = 1;
  std::array<uint64_t, 3> values = {field_at<uint32_t>(record, 24), field_at<uint32_t>(record, 20),
                                    field_at<uint32_t>(record, 42)};
  uint64_t position = 0;
  while (position + 4 <= extra.size() && field_at<uint16_t>(extra, position) != kZip64Field) {
    position += 4 + field_at<uint16_t>(extra, position + 2);
  }
  position += 4;
  for (uint64_t& value : values) {
    if (value == UINT32_MAX) value = field_at<uint64_t>(extra, std::exchange(position, position + 8));
  }
  return values;
}

ZipRecord current_record(unzFile handle, std::string_view zip) {
  constexpr size_t kRecordSize = 46;  // Both without the name and the extra field that follow them.
  constexpr size_t kHeaderSize = 30;
  unz_file_info64 info;
  if (unzGetCurrentFileInfo64(handle, &info, nullptr, 0, nullptr, 0, nullptr, 0) != UNZ_OK) {
    damaged("its zip directory cannot be read");
  }
  // In a file that was cut off, minizip may have found the directory of a zip nested in it.
  const std::string_view record = zip.substr(std::min<uint64_t>(unzGetOffset64(handle), zip.size()));
  if (!record.starts_with("PK\1\2") || record.size() < kRecordSize + info.size_filename) cut_short();

  std::string name(record.substr(kRecordSize, info.size_filename));
  std::replace(name.begin(), name.end(), '\\', '/');  // Some Windows tools write these.
  const bool is_deflated = info.compression_method == Z_DEFLATED;
  if ((info.flag & 1) != 0 || (!is_deflated && info.compression_method != 0)) {
    throw Error(kBadFile, "the entry `{}` is encrypted, or compressed by a method other than deflate", name)
        .help("unzip the file and zip it again with the default settings");
  }
  const auto [size, packed_size, start] =
      extents(record, record.substr(kRecordSize + name.size(), info.size_file_extra));
  const std::string_view header = zip.substr(std::min<uint64_t>(start, zip.size()));
  if (!header.starts_with("PK\3\4")) damaged("`{}` has a bad zip header", name);
  return {.name = std::move(name),
          .offset = start + kHeaderSize + field_at<uint16_t>(header, 26) + field_at<uint16_t>(header, 28),
          .packed_size = packed_size,
          .size = size,
          .checksum = static_cast<uint32_t>(info.crc),
          .is_deflated = is_deflated};
}

}  // namespace

std::vector<ZipRecord> read_zip_directory(const Storage& zip) {
  MemoryFile file{zip.bytes()};
  zlib_filefunc64_def functions = file.functions();
  const std::unique_ptr<void, int (*)(unzFile)> handle(unzOpen2_64("", &functions), unzClose);
  if (!handle || unzGoToFirstFile(handle.get()) != UNZ_OK) cut_short();

  std::vector<ZipRecord> records;
  const uint64_t size = file.bytes.size();
  uint64_t unclaimed = size;
  unz_global_info64 directory;
  unzGetGlobalInfo64(handle.get(), &directory);
  for (uint64_t i = 0; i < directory.number_entry; ++i) {
    if (i > 0 && unzGoToNextFile(handle.get()) != UNZ_OK) damaged("its zip directory cannot be read");
    const ZipRecord& record = records.emplace_back(current_record(handle.get(), as_text(file.bytes)));
    if (record.offset > size || record.packed_size > std::min(size - record.offset, unclaimed) ||
        (!record.is_deflated && record.size != record.packed_size)) {
      damaged("`{}` does not fit in the archive", record.name);
    }
    unclaimed -= record.packed_size;
    zip.release(file.bytes.subspan(record.offset - 1, 1));  // The header was read.
  }
  return records;
}

}  // namespace pt2onnx::read
