#include "support/system_files.h"
#include "support/windows/calls.h"

namespace pt2onnx::inline support {

Mapping::Mapping(const File& file, size_t size) {
  if (size == 0) return;
  const HANDLE section = CreateFileMappingW(handle_of(file.handle_), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (section == nullptr) throw_last_error();
  const void* start = MapViewOfFile(section, FILE_MAP_READ, 0, 0, size);
  const DWORD error = GetLastError();
  CloseHandle(section);
  if (start == nullptr) throw_last_error(error);
  bytes_ = {static_cast<const std::byte*>(start), size};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) UnmapViewOfFile(bytes_.data());
}

// Windows does not let a mapped file shrink.
bool Mapping::was_cut_short() const { return false; }

// To unlock pages that are not locked takes them out of the working set.
void Mapping::evict() const {
  if (!bytes_.empty()) VirtualUnlock(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace pt2onnx::inline support
