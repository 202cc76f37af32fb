#include "read/zip_directory.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "read/limits.h"

namespace pt2onnx {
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

ZipRecord current_record(unzFile handle, std::vector<char>& name_buffer) {
  unz_file_info64 info;
  if (unzGetCurrentFileInfo64(handle, &info, name_buffer.data(), name_buffer.size(), nullptr, 0, nullptr, 0) !=
      UNZ_OK) {
    damaged("its zip directory cannot be read");
  }
  std::string name(name_buffer.data(), info.size_filename);
  std::replace(name.begin(), name.end(), '\\', '/');  // Some Windows tools write these.
  const bool is_deflated = info.compression_method == Z_DEFLATED;
  if ((info.flag & 1) != 0 || (!is_deflated && info.compression_method != 0)) {
    throw Error(kBadFile, "the entry `{}` is encrypted, or compressed by a method other than deflate", name)
        .help("unzip the file and zip it again with the default settings");
  }
  if (unzOpenCurrentFile2(handle, nullptr, nullptr, /*raw=*/1) != UNZ_OK) damaged("`{}` has a bad zip header", name);
  const uint64_t offset = unzGetCurrentFileZStreamPos64(handle);
  unzCloseCurrentFile(handle);
  return {.name = std::move(name),
          .offset = offset,
          .packed_size = info.compressed_size,
          .size = info.uncompressed_size,
          .checksum = static_cast<uint32_t>(info.crc),
          .is_deflated = is_deflated};
}

/// Where the data of the entry at the very start of the zip begins.
uint64_t first_data_offset(std::span<const std::byte> bytes) {
  constexpr size_t kFixedPart = 30;
  if (bytes.size() < kFixedPart) cut_short();
  uint16_t lengths[2];  // Of the name and of the extra field.
  std::memcpy(lengths, &bytes[kFixedPart - sizeof lengths], sizeof lengths);
  return kFixedPart + lengths[0] + lengths[1];
}

/// Reading a header maps its neighbourhood too, which would add up to much of a large file.
void release_around(const Storage& zip, uint64_t offset) {
  constexpr uint64_t kReach = uint64_t{2} << 20;
  const auto bytes = zip.bytes();
  if (bytes.size() < 4 * kReach) return;
  const uint64_t begin = offset - std::min(offset, kReach);
  zip.release(bytes.subspan(begin, std::min(2 * kReach, bytes.size() - begin)));
}

}  // namespace

std::vector<ZipRecord> read_zip_directory(const Storage& zip) {
  MemoryFile file{zip.bytes()};
  zlib_filefunc64_def functions = file.functions();
  const std::unique_ptr<void, int (*)(unzFile)> handle(unzOpen2_64("", &functions), unzClose);
  if (!handle || unzGoToFirstFile(handle.get()) != UNZ_OK) cut_short();

  std::vector<ZipRecord> records;
  std::vector<char> name_buffer(UINT16_MAX + 1);
  const uint64_t size = file.bytes.size();
  uint64_t unclaimed = size;
  uint64_t lowest_offset = size;
  unz_global_info64 directory;
  unzGetGlobalInfo64(handle.get(), &directory);
  for (uint64_t i = 0; i < directory.number_entry; ++i) {
    if (i > 0 && unzGoToNextFile(handle.get()) != UNZ_OK) damaged("its zip directory cannot be read");
    const ZipRecord& record = records.emplace_back(current_record(handle.get(), name_buffer));
    if (record.offset > size || record.packed_size > std::min(size - record.offset, unclaimed) ||
        (!record.is_deflated && record.size != record.packed_size)) {
      damaged("`{}` does not fit in the archive", record.name);
    }
    unclaimed -= record.packed_size;
    lowest_offset = std::min(lowest_offset, record.offset);
    release_around(zip, record.offset);
  }
  // In a file that was cut off, the last directory may be that of a zip nested in it.
  if (lowest_offset != first_data_offset(file.bytes)) cut_short();
  return records;
}

}  // namespace pt2onnx
